"""Averages a sweep's runs over their seeds, and finds the best accuracy at each cost."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean

from harness.analysis.leaderboard_scores import RunScores
from harness.results.leaderboard import LeaderboardEntry
from harness.results.models import SweepPoint

_ACCURACY_TOLERANCE = 1e-12

type _Point = SweepPoint | LeaderboardEntry


def compute_sweep_points(runs: Sequence[RunScores]) -> list[SweepPoint]:
    """Return a point for each task, variant and n whose runs all have an accuracy."""
    runs_by_point: dict[tuple[str, str, int], list[RunScores]] = defaultdict(list)
    for run in runs:
        if run.membership:
            runs_by_point[run.summary.task, run.summary.variant, run.summary.n].append(run)
    keyed_points: dict[str, list[tuple[Hashable, SweepPoint]]] = defaultdict(list)
    for (task, variant, n), repeats in runs_by_point.items():
        summaries = [run.summary for run in repeats]
        accuracies = [summary.accuracy for summary in summaries if summary.accuracy is not None]
        if len(accuracies) == len(repeats):
            point = SweepPoint(
                task=task,
                variant=variant,
                n=n,
                accuracy=fmean(accuracies),
                run_gap=max(accuracies) - min(accuracies) if len(repeats) > 1 else None,
                tokens=compute_known_mean([summary.tokens.total for summary in summaries]),
                cost_usd=compute_known_mean([summary.cost_usd for summary in summaries]),
            )
            keyed_points[task].append((frozenset(run.items_key for run in repeats), point))
    for task_points in keyed_points.values():
        mark_frontier(task_points)
    return [point for task_points in keyed_points.values() for _, point in task_points]


def mark_frontier(keyed_points: Sequence[tuple[Hashable, _Point]]) -> None:
    """Set `frontier` among the points whose keys, which stand for their items, are equal.

    A point whose items no other point has is not on the frontier, unless it is the only point.
    """
    points_by_items = defaultdict(list)
    for items_key, point in keyed_points:
        points_by_items[items_key].append(point)
    for points in points_by_items.values():
        if len(points) > 1 or len(keyed_points) == 1:
            _mark_comparable_points(points)


def _mark_comparable_points(points: list[_Point]) -> None:
    """Mark each point that no cheaper one matches, by cost if it is known, or else by tokens."""
    costs = [point.cost_usd for point in points if point.cost_usd is not None]
    if len(costs) < len(points):
        costs = [point.tokens for point in points if point.tokens is not None]
    if len(costs) < len(points):
        return
    best_accuracy = -1.0
    accuracies = [point.accuracy or 0.0 for point in points]
    for index in sorted(range(len(points)), key=lambda index: (costs[index], -accuracies[index])):
        points[index].frontier = accuracies[index] > best_accuracy + _ACCURACY_TOLERANCE
        best_accuracy = max(best_accuracy, accuracies[index])


def compute_known_mean(values: Sequence[float | None]) -> float | None:
    """Return the mean of `values`, or None if any of them is None."""
    known_values = [value for value in values if value is not None]
    return fmean(known_values) if len(known_values) == len(values) else None
