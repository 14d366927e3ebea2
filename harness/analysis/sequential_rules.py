"""The rules that decide when a run has enough items: for a verdict, a race or a precision.

A rule receives the units in their fixed order, and its decisions do not depend on how the units
are divided between calls. Each test gives a missing score the value that is least favourable to
its conclusion, so missing data can only delay a decision.
"""

from abc import ABC, abstractmethod
from collections import Counter
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from harness.analysis.distributions import ALPHA
from harness.analysis.sequential_statistics import (
    TWO_SIDED_THRESHOLD,
    DifferenceProcess,
    FloatArray,
    Observations,
)
from harness.analysis.statistics import Clusters
from harness.results.sequential import EarlyStopReason

type IndexArray = NDArray[np.intp]

BASE_COLUMN = 0
NEW_COLUMN = 1
_PRECISION_CHECK_GROWTH = 1.01


class UnitScores(NamedTuple):
    """The scores of consecutive units, with a row for each unit and a column for each run.

    Attributes:
        lowest: The sum of the unit's scores if each missing score is 0.
        highest: The same if each missing score is 1.
        sizes: The number of items in each unit.
    """

    lowest: FloatArray
    highest: FloatArray
    sizes: FloatArray

    @classmethod
    def from_items(cls, scores: FloatArray, sizes: IndexArray) -> Self:
        """Sum the rows of `scores`, in which NaN is a missing score, by unit."""
        starts = sizes.cumsum() - sizes
        lowest = np.add.reduceat(np.fmax(scores, 0), starts)
        highest = np.add.reduceat(np.fmin(scores, 1), starts)
        return cls(lowest, highest, sizes.astype(float))

    def compute_leads(self, columns: IndexArray, other_columns: IndexArray) -> FloatArray:
        """Return the lowest possible lead of each of `columns` over the other column."""
        return self.lowest[:, columns] - self.highest[:, other_columns]


class Decision(NamedTuple):
    """The number of units after which a run stops, and the reason."""

    unit_count: int
    reason: EarlyStopReason


class SequentialRule(ABC):
    """Decides when each of the runs that it observes can stop.

    Attributes:
        decisions: The decision for each column that has one.
        unit_count: The number of units that were added.
    """

    def __init__(self, run_count: int = 1) -> None:
        self.decisions: dict[int, Decision] = {}
        self.unit_count = 0
        self._run_count = run_count

    @property
    def undecided_count(self) -> int:
        """The number of runs that the rule has yet to stop."""
        return self._run_count - len(self.decisions)

    @property
    def is_finished(self) -> bool:
        """Whether there is a decision for each run that the rule can stop."""
        return not self.undecided_count

    def add_units(self, units: UnitScores) -> None:
        """Evaluate the rule after each of `units`. Call it only until `is_finished`."""
        self._evaluate_units(units)
        self.unit_count += len(units.sizes)

    @abstractmethod
    def _evaluate_units(self, units: UnitScores) -> None: ...

    def _record_decision(self, column: int, row: int, reason: EarlyStopReason) -> None:
        self.decisions[column] = Decision(self.unit_count + row + 1, reason)


class VerdictRule(SequentialRule):
    """Stops the new run once it is better than the base run, worse, or within `margin` of it.

    With a `gate_margin` above 0, the interval must also be on one side of minus that margin.
    Otherwise a large drop would stop the run as worse before it is shown to fail the gate.
    """

    def __init__(self, margin: float, gate_margin: float | None, max_unit_size: int) -> None:
        super().__init__()
        self._margin = margin
        self._gate_margin = gate_margin
        null_means = {0.0, -margin, *([gate_margin, -gate_margin] if gate_margin else [])}
        self._processes = {mean: DifferenceProcess(2, mean, max_unit_size) for mean in null_means}

    def _evaluate_units(self, units: UnitScores) -> None:
        columns = np.array([BASE_COLUMN, NEW_COLUMN])
        leads = units.compute_leads(columns, columns[::-1])
        leads_by = {
            mean: process.add_units(leads, units.sizes) >= TWO_SIDED_THRESHOLD
            for mean, process in self._processes.items()
        }
        is_decided = leads_by[0.0].any(axis=1) | leads_by[-self._margin].all(axis=1)
        if self._gate_margin:
            fails_gate = leads_by[self._gate_margin][:, BASE_COLUMN]
            passes_gate = leads_by[-self._gate_margin][:, NEW_COLUMN]
            is_decided &= fails_gate | passes_gate
        if is_decided.any():
            self._record_decision(NEW_COLUMN, int(is_decided.argmax()), EarlyStopReason.VERDICT)


def compute_race_threshold(candidate_count: int) -> float:
    """Return the e-value at which a candidate is dropped, with Bonferroni's correction."""
    return candidate_count / ALPHA


class RaceRule(SequentialRule):
    """Drops each candidate once another is better, until the rest are within `margin`."""

    def __init__(self, candidate_count: int, margin: float, max_unit_size: int) -> None:
        super().__init__(candidate_count)
        self._threshold = compute_race_threshold(candidate_count)
        self._is_active = np.ones(candidate_count, bool)
        self._columns, self._other_columns = np.nonzero(~np.eye(candidate_count, dtype=bool))
        self._superiority = DifferenceProcess(len(self._columns), 0.0, max_unit_size)
        self._non_inferiority = DifferenceProcess(len(self._columns), -margin, max_unit_size)

    def _evaluate_units(self, units: UnitScores) -> None:
        leads = units.compute_leads(self._columns, self._other_columns)
        is_better = self._superiority.add_units(leads, units.sizes) >= self._threshold
        is_close = self._non_inferiority.add_units(leads, units.sizes) >= self._threshold
        row = 0
        while self._is_active.any():
            pairs = self._find_active_pairs()
            has_event = is_better[row:, pairs].any(axis=1) | is_close[row:, pairs].all(axis=1)
            if not has_event.any():
                break
            row += int(has_event.argmax())
            if (dropped_columns := self._other_columns[pairs & is_better[row]]).size:
                self._stop_candidates(dropped_columns, row, EarlyStopReason.DROPPED)
            else:
                remaining_columns = np.flatnonzero(self._is_active)
                self._stop_candidates(remaining_columns, row, EarlyStopReason.RACE_DECIDED)
        self._remove_inactive_pairs()

    def _find_active_pairs(self) -> NDArray[np.bool_]:
        return self._is_active[self._columns] & self._is_active[self._other_columns]

    def _stop_candidates(self, columns: IndexArray, row: int, reason: EarlyStopReason) -> None:
        self._is_active[columns] = False
        for column in columns:
            self._record_decision(int(column), row, reason)

    def _remove_inactive_pairs(self) -> None:
        pairs = self._find_active_pairs()
        self._columns = self._columns[pairs]
        self._other_columns = self._other_columns[pairs]
        self._superiority.filter_hypotheses(pairs)
        self._non_inferiority.filter_hypotheses(pairs)


class PrecisionRule(SequentialRule):
    """Stops a run once its interval reaches at most `precision` from the accuracy on each side.

    Like the accuracy, it leaves out the missing items. It is checked each time the number of
    units has grown by 1%, because a check reads every distinct score.
    """

    def __init__(self, precision: float, max_unit_size: int) -> None:
        super().__init__()
        self._precision = precision
        self._max_unit_size = max_unit_size
        self._clusters: Clusters = Counter()
        self._next_check_count = 0.0

    def _evaluate_units(self, units: UnitScores) -> None:
        totals = units.lowest[:, 0]
        finished_counts = np.rint(units.sizes - units.highest[:, 0] + totals).astype(int)
        for row, cluster in enumerate(zip(totals.tolist(), finished_counts.tolist(), strict=True)):
            if not finished_counts[row]:
                continue
            self._clusters[cluster] += 1
            unit_count = self.unit_count + row + 1
            if unit_count < self._next_check_count:
                continue
            self._next_check_count = unit_count * _PRECISION_CHECK_GROWTH
            if self._is_precise():
                self._record_decision(0, row, EarlyStopReason.PRECISION)
                return

    def _is_precise(self) -> bool:
        observations = Observations.from_scores(self._clusters, self._max_unit_size)
        accuracy = observations.compute_mean()
        bounds = (accuracy - self._precision, accuracy + self._precision)
        return all(observations.is_rejected(bound) for bound in bounds)


def choose_winner(accuracies: dict[int, float], costs: dict[int, float], is_decided: bool) -> int:
    """Return the cheapest of a race's remaining candidates if it is decided, or else the best."""
    if is_decided:
        return min(accuracies, key=lambda column: (costs[column], -accuracies[column]))
    return max(accuracies, key=accuracies.__getitem__)
