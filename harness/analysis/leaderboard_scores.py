"""Reads the item scores of several runs, and finds the runs that have the same items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.analysis.item_matching import match_changed_items
from harness.analysis.item_results import iter_item_results
from harness.analysis.sequential_state import (
    SequentialState,
    read_sequential_state,
    read_used_item_indices,
)
from harness.analysis.sequential_statistics import FloatArray
from harness.analysis.sweep_membership import SweepMembership, read_membership
from harness.results.summary import Summary
from harness.storage.queries import iter_item_headers
from harness.storage.run_file import RunFile, open_reader

type _ItemKeys = tuple[tuple[str, str, str | None], ...]  # each item's id, gold and group


@dataclass(frozen=True, eq=False)
class ItemSet:
    """Some items, sorted by id. All runs with these items share one instance.

    Attributes:
        path: The first run file that has them.
        groups: Each item's group.
    """

    path: Path
    groups: list[str | None]


class ItemSetIndex:
    """Assigns the same `ItemSet` to runs whose ids, golds, groups and questions are equal."""

    def __init__(self) -> None:
        self._item_sets: dict[_ItemKeys, list[ItemSet]] = defaultdict(list)

    def find_item_set(self, run: RunFile) -> ItemSet:
        """Return the item set of `run`, whose items are committed."""
        keys = tuple(sorted(header[1:] for header in iter_item_headers(run)))
        item_sets = self._item_sets[keys]
        for item_set in item_sets:
            if item_set.path == run.path or _has_same_questions(item_set.path, run):
                return item_set
        item_sets.append(ItemSet(run.path, [group for _, _, group in keys]))
        return item_sets[-1]


def _has_same_questions(other_path: Path, run: RunFile) -> bool:
    with open_reader(other_path) as other_run:
        other_ids = match_changed_items(other_run, run)
    return all(item_id == other_id for item_id, other_id in other_ids.items())


@dataclass
class RunScores:
    """A run's summary with the scores of its items.

    Attributes:
        summary: The summary, whose `n` selects the samples.
        membership: The run's role in a sweep, if it has one.
        sequential: The state of the anytime-valid rule that monitored the run, if one did.
        item_set: The run's items.
        scores: The score of each item of `item_set`, or NaN if it is unfinished.
        is_used: For each item, false if the run stopped early without using it.
    """

    summary: Summary
    membership: SweepMembership | None
    sequential: SequentialState | None
    item_set: ItemSet
    scores: FloatArray
    is_used: np.typing.NDArray[np.bool_]

    @property
    def items_key(self) -> tuple[ItemSet, int]:
        """A value that is equal for runs that use the same items."""
        return self.item_set, int(self.is_used.sum())


def load_run_scores(summaries: Sequence[Summary]) -> list[RunScores]:
    """Read the scores of each summary's run."""
    index = ItemSetIndex()
    run_scores = []
    for summary in summaries:
        with open_reader(summary.run) as run:
            run_scores.append(_read_run_scores(run, summary, index.find_item_set(run)))
    return run_scores


def _read_run_scores(run: RunFile, summary: Summary, item_set: ItemSet) -> RunScores:
    used_indices = read_used_item_indices(run)
    rows = sorted(
        (
            result.id,
            result.score if result.is_finished else np.nan,
            used_indices is None or result.item_index in used_indices,
        )
        for result in iter_item_results(run, summary.n)
    )
    _, scores, is_used = zip(*rows, strict=True)
    state = read_sequential_state(run)
    membership = read_membership(run)
    return RunScores(summary, membership, state, item_set, np.array(scores), np.array(is_used))
