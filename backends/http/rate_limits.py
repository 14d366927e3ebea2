"""Parses the rate-limit headers of a response."""

import math
import re
import time
from collections.abc import Mapping
from datetime import datetime

from harness import Allowance, Limits

_DURATION_PART = re.compile(r"([\d.]+)(ms|h|m|s)")
_DURATION = re.compile(f"(?:{_DURATION_PART.pattern})+")
_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_HEADER_TEMPLATES = ("x-ratelimit-{field}-{resource}", "anthropic-ratelimit-{resource}-{field}")


def parse_limits(headers: Mapping[str, str]) -> Limits | None:
    """Return the limits in `headers`, whose names are lower case, or None if there are none."""
    if not any("retry-after" in name or "ratelimit" in name for name in headers):
        return None
    return Limits(
        retry_after=_parse_retry_after(headers),
        requests=_parse_allowance(headers, "requests"),
        tokens=_parse_allowance(headers, "tokens"),
    )


def parse_delay(text: str | None) -> float | None:
    """Return the seconds given by `1.5`, `6m0s`, an HTTP date or an RFC 3339 timestamp.

    The result is None if `text` is malformed or the delay is not positive.
    """
    if not text:
        return None
    try:
        seconds = _convert_to_seconds(text)
    except ValueError:
        return None
    return seconds if 0 < seconds < math.inf else None


def _convert_to_seconds(text: str) -> float:
    if _DURATION.fullmatch(text):
        parts = _DURATION_PART.findall(text)
        return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts)
    if "," in text:
        from email.utils import parsedate_to_datetime

        return parsedate_to_datetime(text).timestamp() - time.time()
    if ":" in text:
        return datetime.fromisoformat(text).timestamp() - time.time()
    return float(text)


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    if milliseconds := parse_delay(headers.get("retry-after-ms")):
        return milliseconds / 1000
    return parse_delay(headers.get("retry-after"))


def _parse_allowance(headers: Mapping[str, str], resource: str) -> Allowance | None:
    for template in _HEADER_TEMPLATES:
        limit = headers.get(template.format(field="limit", resource=resource), "")
        remaining = headers.get(template.format(field="remaining", resource=resource), "")
        if limit.isdecimal() and remaining.isdecimal():
            reset = headers.get(template.format(field="reset", resource=resource))
            return Allowance(float(limit), float(remaining), parse_delay(reset) or 0.0)
    return None
