"""Feeds the scores of one or more runs to an anytime-valid rule, in a fixed shuffle's order."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from harness.analysis.sequential_rules import SequentialRule, UnitScores
from harness.analysis.sequential_state import SequentialState
from harness.client.cancellation import CancellationToken
from harness.runs.items import compute_shuffle_key
from harness.storage.queries import ItemHeader

# A run may start items beyond those that were evaluated: enough to fill its concurrency, plus
# a reserve that keeps one slow reply from stalling it. These items may be paid for without being
# used, so there is a maximum. Each is a number of items plus a share of the evaluated items.
_RESERVE_ITEMS = 4
_RESERVE_SHARE = 0.05
_MAX_LOOKAHEAD_ITEMS = 32
_MAX_LOOKAHEAD_SHARE = 0.2
_MAX_UNITS_PER_EVALUATION = 256  # bounds the memory of evaluating stored scores


class ShuffledItems(NamedTuple):
    """Items in the fixed shuffle, in which the items of a group are adjacent.

    Attributes:
        headers: The items.
        unit_sizes: The number of items in each unit, which is a group or an item without one.
    """

    headers: list[ItemHeader]
    unit_sizes: list[int]


def shuffle_items(headers: Iterable[ItemHeader]) -> ShuffledItems:
    """Order items by their groups' names and their ids, regardless of the order of the rows."""
    ordered = sorted(headers, key=lambda header: (_compute_unit_key(header), header.id))
    unit_sizes = [len(list(unit)) for _, unit in groupby(ordered, _compute_unit_key)]
    return ShuffledItems(ordered, unit_sizes)


def _compute_unit_key(header: ItemHeader) -> tuple[bytes, bool]:
    has_group = header.group is not None
    return compute_shuffle_key(header.id if header.group is None else header.group), has_group


class ScoreBuffer:
    """Holds scores that arrive in any order, until every run has all the earlier ones.

    A position is an index into the shuffled items, and a column stands for a run.

    Attributes:
        rule: The rule that receives each unit once it is complete.
        unit_offsets: The position of each unit's first item, and then the number of items.
        cancellations: The tokens of the runs, which are notified after each evaluation.
    """

    def __init__(self, rule: SequentialRule, unit_sizes: Sequence[int], column_count: int) -> None:
        self.rule = rule
        self.unit_offsets = np.cumsum([0, *unit_sizes])
        self.cancellations: list[CancellationToken] = []
        self._unit_sizes = np.array(unit_sizes)
        self._item_count = sum(unit_sizes)
        self._scores = np.full((self._item_count, column_count), np.nan)
        self._prefix_lengths = [0] * column_count
        self._early_positions: list[set[int]] = [set() for _ in range(column_count)]

    @property
    def max_unit_size(self) -> int:
        """The number of items in the largest unit."""
        return int(self._unit_sizes.max())

    def record_score(self, column: int, position: int, score: float | None) -> None:
        """Store a score, or None for a missing item, and evaluate the units that it completes."""
        if position >= self._item_count:
            return
        self._scores[position, column] = np.nan if score is None else score
        early_positions = self._early_positions[column]
        early_positions.add(position)
        while self._prefix_lengths[column] in early_positions:
            early_positions.remove(self._prefix_lengths[column])
            self._prefix_lengths[column] += 1
        self._evaluate_complete_units()

    def close_column(self, column: int) -> None:
        """Treat the items that a run has not recorded as missing, so that no other run waits."""
        self._prefix_lengths[column] = self._item_count
        self._evaluate_complete_units()

    def can_start(self, position: int, concurrent_item_count: int) -> bool:
        """Return whether a run may start the item at `position`."""
        if self.rule.unit_count == len(self._unit_sizes):
            return True
        evaluated_count, next_unit_end = self.unit_offsets[self.rule.unit_count :][:2].tolist()
        reserve = _RESERVE_ITEMS + _RESERVE_SHARE * evaluated_count
        # The candidates of a race may share one server's concurrency.
        lookahead = concurrent_item_count / max(self.rule.undecided_count, 1) + reserve
        max_lookahead = _MAX_LOOKAHEAD_ITEMS + _MAX_LOOKAHEAD_SHARE * evaluated_count
        return bool(position < next_unit_end + min(lookahead, max_lookahead))

    def _evaluate_complete_units(self) -> None:
        while (end := self._count_complete_units()) > (start := self.rule.unit_count):
            end = min(end, start + _MAX_UNITS_PER_EVALUATION)
            scores = self._scores[self.unit_offsets[start] : self.unit_offsets[end]]
            self.rule.add_units(UnitScores.from_items(scores, self._unit_sizes[start:end]))
            for cancellation in self.cancellations:
                cancellation.notify()

    def _count_complete_units(self) -> int:
        """Count the leading units that every undecided run has recorded; 0 once all is decided."""
        if self.rule.is_finished:
            return 0
        prefix_length = min(
            length
            for column, length in enumerate(self._prefix_lengths)
            if column not in self.rule.decisions
        )
        return int(self.unit_offsets.searchsorted(prefix_length, "right")) - 1


class MonitoredRun:
    """One run's column of a `ScoreBuffer`. It is the scheduler's `ItemSequence`.

    Attributes:
        item_indices: The run's items by position. The rule ignores those after its last unit.
    """

    def __init__(
        self, buffer: ScoreBuffer, column: int, item_indices: list[int], margin: float
    ) -> None:
        self.item_indices = item_indices
        self._buffer = buffer
        self._column = column
        self._margin = margin
        self._positions = {index: position for position, index in enumerate(item_indices)}

    @property
    def is_decided(self) -> bool:
        """Whether the run needs no more items."""
        return self._column in self._buffer.rule.decisions

    def can_start(self, item_index: int, concurrent_item_count: int) -> bool:
        """Return whether the item is close enough to the items that the rule has evaluated."""
        return self._buffer.can_start(self._positions[item_index], concurrent_item_count)

    def record_score(self, item_index: int, score: float | None) -> None:
        """Pass the final score of an item to the rule, or None if the item is missing."""
        self._buffer.record_score(self._column, self._positions[item_index], score)

    def open(self, cancellation: CancellationToken) -> None:
        """Wake the run's scheduler whenever the rule has evaluated more items."""
        self._buffer.cancellations.append(cancellation)

    def close(self) -> None:
        """Declare that the run records no more scores."""
        self._buffer.close_column(self._column)

    def build_state(self) -> SequentialState:
        """Return what the run file has to record."""
        state = SequentialState(self._buffer.max_unit_size, self._margin)
        decision = self._buffer.rule.decisions.get(self._column)
        if decision is None:
            return state
        used_indices = self.item_indices[: self._buffer.unit_offsets[decision.unit_count]]
        if len(used_indices) == len(self.item_indices):
            return state
        return state._replace(reason=decision.reason, used_item_indices=used_indices)
