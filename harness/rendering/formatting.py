"""The number formats and table helpers that all output shares."""

from collections.abc import Iterable, Sequence
from math import floor, log10
from typing import Any

from harness.blocks import Table

_MAX_COST_DECIMALS = 9
_MAX_POINT_DECIMALS = 4
_SCORE_LABELS = {None: "unfinished", 0.0: "wrong", 1.0: "correct"}


def format_proportion(value: float | None) -> str:
    """Format 0.883 as "88.3%" and None as "-". Only 0 and 1 give "0.0%" and "100.0%"."""
    if value is None:
        return "-"
    text = f"{value:.1%}"
    if text == "0.0%" and value > 0:
        return "<0.1%"
    if text == "100.0%" and value < 1:
        return ">99.9%"
    return text


def format_interval(interval: tuple[float, float] | None) -> str:
    """Format an interval of proportions as "77.8% to 94.2%", and None as "-"."""
    if interval is None:
        return "-"
    lower, upper = interval
    return f"{format_proportion(lower)} to {format_proportion(upper)}"


def format_points(value: float) -> str:
    """Format the magnitude of a difference between proportions: -0.012 is "1.2 points"."""
    return f"{_format_percentage_points(value).lstrip('+-')} points"


def format_difference(value: float | None) -> str:
    """Format a signed difference between proportions: 0.012 is "+1.2 points"."""
    return "-" if value is None else f"{_format_percentage_points(value)} points"


def format_difference_interval(interval: tuple[float, float]) -> str:
    """Format an interval of differences between proportions as "-0.4 to +2.8 points"."""
    lower, upper = interval
    return f"{_format_percentage_points(lower)} to {format_difference(upper)}"


def _format_percentage_points(value: float) -> str:
    """Use one decimal, or more where a non-zero `value` would be rounded to zero."""
    points = value * 100
    for decimals in range(1, _MAX_POINT_DECIMALS + 1):
        if round(points, decimals):
            return f"{points:+.{decimals}f}"
    return "0.0"


def format_count(value: float | None) -> str:
    """Format 1378.4 as "1,378", and None as "unknown"."""
    return "unknown" if value is None else f"{value:,.0f}"


def format_quantity(count: int, noun: str) -> str:
    """Format a count with a noun that has a regular plural: "1 item", "1,200 items"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def format_cost(value: float | None) -> str:
    """Format US dollars with at least three significant digits, and None as "unknown"."""
    if value is None:
        return "unknown"
    if value == 0:
        return "$0.00"
    magnitude = floor(log10(abs(value)))
    decimals = min(max(2 - magnitude, 2), _MAX_COST_DECIMALS)
    sign = "-" if value < 0 else ""
    return f"{sign}${abs(value):,.{decimals}f}"


def format_duration(seconds: float) -> str:
    """Format 0.0123 as "12.3 ms" and 1.234 as "1.23 s"."""
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:,.2f} s"


def format_score(score: float | None) -> str:
    """Format an item's score as "correct", "wrong", "50.0% correct" or, for None, "unfinished"."""
    return _SCORE_LABELS.get(score) or f"{format_proportion(score)} correct"


def build_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Table:
    """Build a table block, converting each cell with `str`."""
    return Table(title=title, rows=[[str(cell) for cell in row] for row in (header, *rows)])


def limit_rows[Row](
    rows: Sequence[Row], max_rows: int, total_count: int, full: bool
) -> tuple[Sequence[Row], str]:
    """Return the first `max_rows` rows (all if `full`), and a title suffix if any are omitted."""
    shown_rows = rows if full else rows[:max_rows]
    if len(shown_rows) >= total_count:
        return shown_rows, ""
    return shown_rows, f" (the first {len(shown_rows):,} of {total_count:,})"
