"""Sums the scores of items by group."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from harness.analysis.statistics import Clusters


@dataclass(slots=True)
class ScoreTotal:
    """The sum of the scores of some items, and their number."""

    score: float = 0.0
    item_count: int = 0

    def add_score(self, score: float, item_count: int = 1) -> None:
        self.score += score
        self.item_count += item_count


class ClusteredScores:
    """Collects the values of items by group, for the functions of `statistics`."""

    def __init__(self) -> None:
        self.groups: dict[str, ScoreTotal] = defaultdict(ScoreTotal)
        self._ungrouped_counts: dict[float, int] = defaultdict(int)

    def add_items(self, score: float, group: str | None, item_count: int = 1) -> None:
        """Add `item_count` items that each have `score`."""
        if group is None:
            self._ungrouped_counts[score] += item_count
        else:
            self.groups[group].add_score(score * item_count, item_count)

    def build_clusters(self) -> Clusters:
        clusters = Counter((total.score, total.item_count) for total in self.groups.values())
        clusters.update({(score, 1): count for score, count in self._ungrouped_counts.items()})
        return clusters

    def count_groups(self) -> int | None:
        """Return the number of clusters, or None if no item has a group."""
        if not self.groups:
            return None
        return len(self.groups) + sum(self._ungrouped_counts.values())
