"""Ranks candidates by their mean accuracy over tasks. A candidate is a variant at one n."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from math import inf
from statistics import fmean

from harness.analysis.leaderboard_scores import RunScores, load_run_scores
from harness.analysis.leaderboard_statistics import (
    Strata,
    build_strata,
    compute_mean_interval,
    is_shown_better,
)
from harness.analysis.sweep_points import compute_known_mean, mark_frontier
from harness.results.leaderboard import LeaderboardEntry, TaskResult
from harness.results.sequential import EarlyStopReason
from harness.results.summary import Summary
from harness.settings import MAX_RACE_CANDIDATE_COUNT

_MAX_RANKED_CANDIDATES = MAX_RACE_CANDIDATE_COUNT  # the paired tests grow with the square

type _RunsByTask = dict[str, list[RunScores]]


@dataclass
class _Candidate:
    entry: LeaderboardEntry
    strata: Strata
    runs: list[RunScores]

    @property
    def sort_key(self) -> tuple[float, float]:
        """Sort by accuracy, but in a race first by how late a candidate was dropped."""
        run = self.runs[0]
        was_dropped = run.sequential and run.sequential.reason == EarlyStopReason.DROPPED
        return int(run.is_used.sum()) if was_dropped else inf, self.entry.accuracy or 0.0


def build_leaderboard(summaries: Sequence[Summary]) -> list[LeaderboardEntry]:
    """Return the leaderboard of any runs, best first. It reads their run files."""
    return rank_candidates(load_run_scores(summaries))


def rank_candidates(runs: Sequence[RunScores]) -> list[LeaderboardEntry]:
    """Return an entry for each candidate: best first, and last those without an accuracy."""
    task_count = len({_get_task_label(run) for run in runs})
    candidates = [
        _build_candidate(variant, runs_by_task, task_count)
        for (variant, _), runs_by_task in _group_runs(runs).items()
    ]
    scored = [candidate for candidate in candidates if candidate.entry.accuracy is not None]
    unscored = [candidate for candidate in candidates if candidate.entry.accuracy is None]
    scored.sort(key=lambda candidate: candidate.sort_key, reverse=True)
    if len(scored) <= _MAX_RANKED_CANDIDATES:
        _set_ranks(scored, len(candidates))
    mark_frontier([(frozenset(run.items_key for run in each.runs), each.entry) for each in scored])
    return [candidate.entry for candidate in scored + unscored]


def _get_task_label(run: RunScores) -> str:
    return run.membership.task if run.membership else run.summary.task


def _group_runs(runs: Sequence[RunScores]) -> dict[tuple[str, int], _RunsByTask]:
    """Group by variant and n. Only one sweep's seeds are averaged; other repeats get a `#2`."""
    groups: dict[tuple[str, int], _RunsByTask] = defaultdict(lambda: defaultdict(list))
    occurrences: Counter[tuple[str, int, str]] = Counter()
    numbers: dict[tuple[str, str, int, str], int] = {}
    for run in runs:
        summary = run.summary
        membership = run.membership
        variant = membership.variant if membership else summary.format_label()
        key = (variant, summary.n, _get_task_label(run))
        source = membership.sweep_id if membership else summary.run
        if (source, *key) not in numbers:
            occurrences[key] += 1
            numbers[source, *key] = occurrences[key]
        if (number := numbers[source, *key]) > 1:
            variant = f"{variant}#{number}"
        groups[variant, summary.n][_get_task_label(run)].append(run)
    return groups


def _build_candidate(variant: str, runs_by_task: _RunsByTask, task_count: int) -> _Candidate:
    tasks = {task: _build_task_result(task, runs) for task, runs in runs_by_task.items()}
    results = list(tasks.values())
    accuracy = compute_known_mean([result.accuracy for result in results])
    if len(tasks) < task_count:
        accuracy = None
    strata = build_strata(runs_by_task)
    runs = [run for task_runs in runs_by_task.values() for run in task_runs]
    entry = LeaderboardEntry(
        model=runs[0].summary.model,
        variant=variant,
        n=runs[0].summary.n,
        accuracy=accuracy,
        interval=None if accuracy is None else compute_mean_interval(accuracy, strata),
        cost_usd=_compute_known_sum([result.cost_usd for result in results]),
        tokens=_compute_known_sum([result.tokens for result in results]),
        latency_seconds=compute_known_mean([result.latency_seconds for result in results]),
        tasks=tasks,
    )
    return _Candidate(entry, strata, runs)


def _build_task_result(task: str, runs: list[RunScores]) -> TaskResult:
    summaries = [run.summary for run in runs]
    accuracy = compute_known_mean([summary.accuracy for summary in summaries])
    strata = build_strata({task: runs})
    return TaskResult(
        accuracy=accuracy,
        interval=None if accuracy is None else compute_mean_interval(accuracy, strata),
        items=round(fmean(summary.items_done for summary in summaries)),
        cost_usd=compute_known_mean([summary.cost_usd for summary in summaries]),
        tokens=compute_known_mean([summary.tokens.total for summary in summaries]),
        latency_seconds=compute_known_mean([summary.median_latency for summary in summaries]),
        runs=[summary.run for summary in summaries],
    )


def _compute_known_sum(values: Sequence[float | None]) -> float | None:
    mean = compute_known_mean(values)
    return None if mean is None else mean * len(values)


def _set_ranks(scored: Sequence[_Candidate], candidate_count: int) -> None:
    """A candidate without an accuracy is not tested, so it could be above any of the others."""
    win_counts: Counter[int] = Counter()
    loss_counts: Counter[int] = Counter()
    for index, other_index in permutations(range(len(scored)), 2):
        if is_shown_better(scored[index].strata, scored[other_index].strata, candidate_count):
            win_counts[index] += 1
            loss_counts[other_index] += 1
    for index, candidate in enumerate(scored):
        candidate.entry.rank = (1 + loss_counts[index], candidate_count - win_counts[index])
