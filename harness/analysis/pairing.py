"""Pairs the items that two runs have in common, and counts the others."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from harness.analysis.compared_run import (
    ComparisonInput,
    Gold,
    GoldChecksum,
    NamedScores,
    ScoredItem,
)
from harness.analysis.export import compute_gold_checksum
from harness.analysis.item_matching import match_changed_items
from harness.errors import InputError
from harness.results.changes import Change

_MAX_LISTED_CHANGES = 1000
_MAX_INTERNED_RESULTS = 10_000
_MIN_MOVED_GOLDS = 2

# The base score, the new score and the group. The score of an unfinished item is None.
type PairKey = tuple[float | None, float | None, str | None]
type PairCounts = Counter[PairKey]
type _Result = tuple[Gold, str | None, str | None, float | None]  # a `ScoredItem` without its id


@dataclass
class PairedItems:
    """The result of pairing.

    Attributes:
        counts: The pairs of items that have the same question and gold in both runs.
        scorer_counts: The same for each named scorer that both runs have.
        removed_counts: The items that only the base run has. Their new score is None.
        added_count: The number of items that only the new run has.
        relabelled_count: The number of items whose gold differs.
        changes: The first pairs whose scores differ, each with the item's id in the base run.
        first_ids: The base id and the new id of the first pair.
        unused_count: The number of pairs that are left out because a run stopped early.
        max_unit_size: The size of the largest group if the test must be anytime-valid, or None.
    """

    counts: PairCounts = field(default_factory=Counter)
    scorer_counts: dict[str, PairCounts] = field(default_factory=lambda: defaultdict(Counter))
    removed_counts: PairCounts = field(default_factory=Counter)
    added_count: int = 0
    relabelled_count: int = 0
    changes: list[tuple[str, Change]] = field(default_factory=list)
    first_ids: tuple[str, str] | None = None
    unused_count: int = 0
    max_unit_size: int | None = None

    def add_named_scores(self, base: NamedScores, new: NamedScores, group: str | None) -> None:
        """Count one pair for each scorer that is in both `base` and `new`."""
        base_values = dict(base)
        for name, new_value in new:
            if name in base_values:
                self.scorer_counts[name][base_values[name], new_value, group] += 1


class _UnpairedItems:
    """Finds the items of an input by id. It holds only those that it had to read past."""

    def __init__(self, items: Iterator[tuple[ScoredItem, NamedScores]]) -> None:
        self._items = items
        self._skipped_results: dict[str, tuple[_Result, NamedScores]] = {}
        # Equal results share one tuple, which saves most of the memory on a large run.
        self._intern_result = lru_cache(_MAX_INTERNED_RESULTS)(lambda result: result)

    def pop_item(self, item_id: str) -> tuple[ScoredItem, NamedScores] | None:
        """Remove and return the item with `item_id`, or return None if there is none."""
        if item_id in self._skipped_results:
            values, named_scores = self._skipped_results.pop(item_id)
            return (item_id, *values), named_scores
        for entry in self._items:
            item, named_scores = entry
            if item[0] == item_id:
                return entry
            self._skipped_results[item[0]] = self._intern_result((item[1:], named_scores))
        return None

    def __iter__(self) -> Iterator[ScoredItem]:
        for item_id, (values, _) in self._skipped_results.items():
            yield (item_id, *values)
        for item, _ in self._items:
            yield item


def match_items(
    base: ComparisonInput, new: ComparisonInput, pairs_by_id: dict[str, PairKey] | None = None
) -> PairedItems:
    """Read both inputs and pair their items. `pairs_by_id` receives each pair, by its new id.

    Raises:
        InputError: An input is an export, and its rows seem to have moved.
    """
    base_ids: dict[str, str | None] = {}
    if base.run and new.run and base.run.path != new.run.path:
        base_ids = match_changed_items(base.run, new.run)
    base_items = _UnpairedItems(base.items)
    unit_sizes = [side.sequential.max_unit_size for side in (base, new) if side.sequential]
    paired = PairedItems(max_unit_size=max(unit_sizes, default=None))
    counts: dict[PairKey, int] = defaultdict(int)
    changed_golds = {}
    for (new_id, new_gold, new_group, new_answer, new_score), new_named_scores in new.items:
        base_id = base_ids.get(new_id, new_id)
        base_entry = None if base_id is None else base_items.pop_item(base_id)
        if base_entry is None:
            paired.added_count += 1
            continue
        (base_id, base_gold, base_group, base_answer, base_score), base_named_scores = base_entry
        if base_gold != new_gold and _is_relabelled(base_gold, new_gold):
            changed_golds[new_id] = (base_gold, new_gold)
            continue
        if base_id in base.unused_ids or new_id in new.unused_ids:
            paired.unused_count += 1
            continue
        if not counts:
            paired.first_ids = (base_id, new_id)
        group = base_group or new_group or None
        counts[base_score, new_score, group] += 1
        if pairs_by_id is not None:
            pairs_by_id[new_id] = (base_score, new_score, group)
        if base_named_scores:
            paired.add_named_scores(base_named_scores, new_named_scores, group)
        if base_score == new_score or base_score is None or new_score is None:
            continue
        if len(paired.changes) < _MAX_LISTED_CHANGES:
            gold = _get_gold_text(base_gold) or _get_gold_text(new_gold)
            answers = (base_answer, new_answer)
            change = Change(id=new_id, gold=gold, answer=answers, score=(base_score, new_score))
            paired.changes.append((base_id, change))
    if not (base.run and new.run):
        _check_rows_not_moved(changed_golds)
    paired.counts.update(counts)
    paired.removed_counts.update(
        (score, None, group or None) for _, _, group, _, score in base_items
    )
    paired.relabelled_count = len(changed_golds)
    return paired


def _is_relabelled(base_gold: Gold, new_gold: Gold) -> bool:
    if base_gold is None or new_gold is None:
        return False
    return _to_checksum(base_gold) != _to_checksum(new_gold)


def _to_checksum(gold: Gold) -> Gold:
    return GoldChecksum(compute_gold_checksum(gold)) if isinstance(gold, str) else gold


def _get_gold_text(gold: Gold) -> str | None:
    return gold if isinstance(gold, str) else None


def _check_rows_not_moved(changed_golds: dict[str, tuple[Gold, Gold]]) -> None:
    """An export has no prompts, so moved rows show only as golds that moved between row indices."""
    pairs = [pair for item_id, pair in changed_golds.items() if item_id.isdecimal()]
    base_golds = Counter(_to_checksum(base_gold) for base_gold, _ in pairs)
    new_golds = Counter(_to_checksum(new_gold) for _, new_gold in pairs)
    moved_count = (base_golds & new_golds).total()
    if moved_count >= _MIN_MOVED_GOLDS:
        raise InputError(
            f"the runs' items differ: {moved_count:,} golds are at other ids than before, so the "
            "rows seem to have moved, and an export has no prompts by which to match them. "
            "Compare the run files instead, or give the rows an id column"
        )
