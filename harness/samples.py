"""The outcome of one sample, as the run file stores it."""

from enum import StrEnum
from typing import NamedTuple


class SampleStatus(StrEnum):
    """How a sample ended. The values are stored in run files, so they never change."""

    VOTED = "voted"
    UNREADABLE = "unreadable"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    STEP_LIMIT = "step_limit"  # an agent used all of its steps
    DROPPED = "dropped"  # rate-limited under `--retries 0`
    FAILED = "failed"  # no reply after all retries
    UNJUDGED = "unjudged"  # the judge gave no readable verdict, or a scorer failed


# A sample with one of these statuses says nothing about the model, so it is missing data.
MISSING_STATUSES = frozenset({SampleStatus.FAILED, SampleStatus.UNJUDGED})


class Sample(NamedTuple):
    """One sample of an item. The field names are keys of `export --full`."""

    sample: int  # the index among the item's samples
    status: str  # a `SampleStatus` value
    vote: str | None = None
    score: float | None = None
    length: int | None = None  # output tokens, or characters if the usage is unknown
    reason: str | None = None
