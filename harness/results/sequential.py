"""The results of stopping on evidence: why a run stopped, and how a race ended."""

from enum import StrEnum

from harness.results.base import ResultModel


class EarlyStopReason(StrEnum):
    """Why a run did not need its remaining items."""

    VERDICT = "verdict"
    PRECISION = "precision"
    DROPPED = "dropped"
    RACE_DECIDED = "race_decided"


_REASON_DESCRIPTIONS = {
    EarlyStopReason.VERDICT: "the comparison was decided",
    EarlyStopReason.PRECISION: "the accuracy was known to --precision",
    EarlyStopReason.DROPPED: "another candidate of the race was better",
    EarlyStopReason.RACE_DECIDED: "the race was decided",
}


class EarlyStop(ResultModel):
    """A stop on evidence. The run's figures, except its usage, are those of the items it used.

    Attributes:
        reason: Why the run stopped.
        items: The number of items that it used.
    """

    reason: EarlyStopReason
    items: int

    def format_reason(self, total_item_count: int) -> str:
        """Format the number of used items and the reason."""
        return (
            f"after {self.items:,} of {total_item_count:,} items, because "
            f"{_REASON_DESCRIPTIONS[self.reason]}"
        )


class Race(ResultModel):
    """The outcome of `sweep --race`.

    Attributes:
        winner: An index into the sweep's `runs`. If the race is undecided, it is the most accurate
            of `remaining`. It is None while a run is incomplete.
        decided: Whether one candidate was left, or all that were left are within `margin`.
        calls_saved: The estimated number of calls that the unused items would have needed.
        remaining: The indices of the runs that were not dropped.
        margin: The difference in accuracy below which candidates count as equivalent.
    """

    winner: int | None
    decided: bool
    calls_saved: int
    remaining: list[int]
    margin: float
