"""What a run file records about the anytime-valid rule that monitored it."""

from typing import NamedTuple

from harness.analysis.statistics import Clusters, Interval, compute_accuracy_interval
from harness.results.sequential import EarlyStop, EarlyStopReason
from harness.storage.run_file import RunFile

_METADATA_KEY = "sequential"


class SequentialState(NamedTuple):
    """The state of a monitored run.

    Attributes:
        max_unit_size: The number of items in the run's largest group, or 1.
        margin: The difference in accuracy below which two runs count as equivalent.
        reason: Why the run stopped early, or None if it did not.
        used_item_indices: The items that the run uses if it stopped early. Any other item is
            unused: it is left out of the results even if it is finished, and is not missing.
    """

    max_unit_size: int
    margin: float
    reason: str | None = None
    used_item_indices: list[int] | None = None

    def build_early_stop(self) -> EarlyStop | None:
        """Return the run's early stop, or None if it uses all its items."""
        if self.reason is None or self.used_item_indices is None:
            return None
        return EarlyStop(reason=EarlyStopReason(self.reason), items=len(self.used_item_indices))


def read_sequential_state(run: RunFile) -> SequentialState | None:
    """Return the run's state, or None if no rule monitored it."""
    values = run.read_metadata(_METADATA_KEY)
    return SequentialState(**values) if values else None


def write_sequential_state(run: RunFile, state: SequentialState | None) -> None:
    """Store `state`, and remove the comparison that belonged to the previous state."""
    run.write_metadata(**{_METADATA_KEY: state and state._asdict()}, comparison=None)


def read_used_item_indices(run: RunFile) -> set[int] | None:
    """Return the indices of the items that the run uses, or None if it uses all."""
    state = read_sequential_state(run)
    return set(state.used_item_indices) if state and state.used_item_indices else None


def compute_run_interval(run: RunFile, clusters: Clusters) -> Interval:
    """Return the interval of a mean score of `run`: an anytime-valid one if it stopped early."""
    state = read_sequential_state(run)
    if state is None or state.reason is None:
        return compute_accuracy_interval(clusters)
    from harness.analysis.sequential_statistics import compute_sequential_interval  # imports NumPy

    return compute_sequential_interval(clusters, state.max_unit_size)
