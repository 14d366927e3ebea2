"""The differences in score between paired items, under each treatment of missing scores."""

from collections.abc import Iterable, Iterator

from harness.analysis import statistics
from harness.analysis.clusters import ClusteredScores
from harness.analysis.distributions import ALPHA
from harness.analysis.pairing import PairCounts

type _ScorePair = tuple[float, float, str | None, int]  # base score, new score, group, item count


class Differences:
    """The totals of a set of score pairs, and their paired test.

    If `max_unit_size`, the size of the largest group, is given, the test is anytime-valid.
    """

    def __init__(self, pairs: Iterable[_ScorePair], max_unit_size: int | None = None) -> None:
        self.max_unit_size = max_unit_size
        self.item_count = 0
        self.gained_count = 0
        self.lost_count = 0
        self.base_score_sum = 0.0
        self.new_score_sum = 0.0
        differences = ClusteredScores()
        sum_of_squares = 0.0
        for base_score, new_score, group, item_count in pairs:
            difference = new_score - base_score
            differences.add_items(difference, group, item_count)
            sum_of_squares += difference * difference * item_count
            self.item_count += item_count
            self.base_score_sum += base_score * item_count
            self.new_score_sum += new_score * item_count
            if difference > 0:
                self.gained_count += item_count
            elif difference < 0:
                self.lost_count += item_count
        self.group_count = differences.count_groups()
        self.clusters = differences.build_clusters()
        if max_unit_size is None:
            self.test = statistics.compute_paired_test(self.clusters, sum_of_squares)
        else:
            from harness.analysis.sequential_statistics import compute_sequential_test  # NumPy

            self.test = compute_sequential_test(self.clusters, max_unit_size)

    @property
    def verdict(self) -> str:
        """The outcome of the test: "better", "worse" or "undecided"."""
        if self.test.p_value >= ALPHA:
            return "undecided"
        return "better" if self.test.difference > 0 else "worse"


def count_missing_pairs(pair_counts: PairCounts) -> int:
    """Count the items that lack a score in either run."""
    return sum(
        count
        for (base_score, new_score, _), count in pair_counts.items()
        if base_score is None or new_score is None
    )


def iter_finished_pairs(pair_counts: PairCounts) -> Iterator[_ScorePair]:
    """Yield the pairs that have both scores."""
    for (base_score, new_score, group), item_count in pair_counts.items():
        if base_score is not None and new_score is not None:
            yield base_score, new_score, group, item_count


def iter_imputed_pairs(
    pair_counts: PairCounts, base_default: float, new_default: float
) -> Iterator[_ScorePair]:
    """Yield all pairs, with `base_default` and `new_default` in place of the missing scores."""
    for (base_score, new_score, group), item_count in pair_counts.items():
        imputed_base_score = base_default if base_score is None else base_score
        imputed_new_score = new_default if new_score is None else new_score
        yield imputed_base_score, imputed_new_score, group, item_count


def iter_neutral_pairs(pair_counts: PairCounts) -> Iterator[_ScorePair]:
    """Yield all pairs, with a difference of 0 where a score is missing."""
    for (base_score, new_score, group), item_count in pair_counts.items():
        if base_score is None or new_score is None:
            yield 0.0, 0.0, group, item_count
        else:
            yield base_score, new_score, group, item_count
