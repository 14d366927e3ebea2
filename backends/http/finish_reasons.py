"""Maps the providers' finish reasons to a few categories."""

import re
from enum import Enum, auto
from functools import lru_cache

from harness import Refused, Transient


class FinishCategory(Enum):
    COMPLETE = auto()
    TRUNCATED = auto()
    FILTERED = auto()
    SERVER_ERROR = auto()
    UNKNOWN = auto()


# Each pattern is searched in the lower-case reason, and the first match wins.
_CATEGORY_PATTERNS = {
    FinishCategory.FILTERED: (
        "content.?filter|content.?policy|safety|recitation|refusal|prohibited|blocklist|spii"
        "|sensitive|guardrail|moderation|toxic|escalation|model_armor|^language$"
    ),
    FinishCategory.TRUNCATED: (
        "length|max.*tokens|limit|context.window|truncat|incomplete|pause_turn|continuation"
    ),
    FinishCategory.SERVER_ERROR: "error|abort|cancel|timeout|fail|malformed|insufficient_system",
    FinishCategory.COMPLETE: "stop|eos|end|complete|tool|function_call",
}


@lru_cache(maxsize=256)
def classify_finish_reason(reason: str | None) -> FinishCategory:
    normalized_reason = (reason or "").lower()
    for category, pattern in _CATEGORY_PATTERNS.items():
        if re.search(pattern, normalized_reason):
            return category
    return FinishCategory.UNKNOWN


def is_truncation(reason: str | None) -> bool:
    return classify_finish_reason(reason) is FinishCategory.TRUNCATED


def raise_if_filtered(reason: str | None) -> None:
    if classify_finish_reason(reason) is FinishCategory.FILTERED:
        raise Refused(f"the provider's content filter stopped the reply (finish reason {reason!r})")


def raise_if_aborted(reason: str | None) -> None:
    if classify_finish_reason(reason) is FinishCategory.SERVER_ERROR:
        raise Transient(f"the server aborted the reply (finish reason {reason!r})")
