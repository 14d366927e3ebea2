"""Executes the runs of a race in step, and chooses the winner."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from harness.analysis.leaderboard_scores import ItemSetIndex
from harness.analysis.sequential_rules import RaceRule, choose_winner
from harness.analysis.sequential_state import read_used_item_indices
from harness.analysis.sweep_results import write_race
from harness.errors import InputError
from harness.results.models import Sweep
from harness.results.sequential import EarlyStopReason, Race
from harness.runs.job import RunJob
from harness.runs.sequential import MonitoredRun, ScoreBuffer, shuffle_items
from harness.runs.sweeps import SweepJob, SweepMember, gather_all
from harness.storage.queries import iter_item_headers, iter_item_usage
from harness.storage.run_file import RunFile, open_reader, open_writer


class _CandidateUsage(NamedTuple):
    """The usage of the items that a candidate uses, and the calls that it did not have to make."""

    cost_usd: float | None
    tokens: float | None
    call_count: int
    saved_call_count: int


def check_same_items(members: Sequence[SweepMember]) -> None:
    """Raise `InputError` unless all candidates have the same items."""
    index = ItemSetIndex()
    item_sets = set()
    for member in members:
        with open_reader(member.path) as run:
            item_sets.add(index.find_item_set(run))
    if len(item_sets) > 1:
        raise InputError(
            "--race compares candidates on the same items, but the varied parameters change the "
            "task's items or their gold answers"
        )


class RaceJob(SweepJob):
    """Executes all candidates at once, and stops each one when the race no longer needs it.

    A candidate that fails has missing scores, so it is never dropped and never drops another.
    """

    def __init__(
        self, members: Sequence[SweepMember], show_progress: bool, stack: ExitStack
    ) -> None:
        super().__init__(members, show_progress)
        self._stack = stack  # keeps the run files open until `finish`
        self._margin = members[0].setup.settings.margin
        self._jobs: list[RunJob] = []
        self._rule: RaceRule | None = None

    async def _execute_runs(self) -> None:
        self._jobs = [
            member.create_job(self._stack.enter_context(open_writer(member.path)))
            for member in self._members
        ]
        shuffles = [shuffle_items(iter_item_headers(job.run)) for job in self._jobs]
        unit_sizes = shuffles[0].unit_sizes
        self._rule = RaceRule(len(self._jobs), self._margin, max(unit_sizes))
        buffer = ScoreBuffer(self._rule, unit_sizes, len(self._jobs))
        candidates = []
        for column, (job, shuffled) in enumerate(zip(self._jobs, shuffles, strict=True)):
            item_indices = [header.item_index for header in shuffled.headers]
            job.monitored_run = MonitoredRun(buffer, column, item_indices, self._margin)
            write_race(job.run, None, len(self._jobs))
            candidates.append(self._execute_candidate(column, job.monitored_run))
        await gather_all(candidates)

    async def _execute_candidate(self, column: int, monitored_run: MonitoredRun) -> None:
        try:
            await self._execute_job(self._members[column], self._jobs[column])
        finally:
            monitored_run.close()

    def finish(self) -> Sweep:
        """Store the outcome in every run file, and return the sweep."""
        if self._rule:
            for member, job in zip(self._members, self._jobs, strict=True):
                self._finish_job(member, job)
            race = self._build_race(self._rule)
            for job in self._jobs:
                write_race(job.run, race, len(self._jobs))
                job.run.commit()
        self._stack.close()
        return super().finish()

    def _build_race(self, rule: RaceRule) -> Race:
        usages = [_read_usage(job.run) for job in self._jobs]
        dropped = {
            column
            for column, decision in rule.decisions.items()
            if decision.reason is EarlyStopReason.DROPPED
        }
        remaining = [column for column in range(len(usages)) if column not in dropped]
        accuracies = {
            column: member.summary.gate_accuracy
            for column, member in enumerate(self._members)
            if member.summary and member.summary.gate_accuracy is not None
        }
        winner = None
        if len(accuracies) == len(self._members):
            costs = _choose_costs({column: usages[column] for column in remaining})
            remaining_accuracies = {column: accuracies[column] for column in remaining}
            winner = choose_winner(remaining_accuracies, costs, rule.is_finished)
        return Race(
            winner=winner,
            decided=rule.is_finished and winner is not None,
            calls_saved=sum(usage.saved_call_count for usage in usages),
            remaining=remaining,
            margin=self._margin,
        )


def _read_usage(run: RunFile) -> _CandidateUsage:
    used_indices = read_used_item_indices(run)
    rows = list(iter_item_usage(run))
    used_rows = [row for row in rows if used_indices is None or row[0] in used_indices]
    call_count = sum(calls for _, calls, _, _ in used_rows)
    saved_call_count = 0
    if used_indices:
        full_call_count = round(call_count * run.count_items() / len(used_indices))
        saved_call_count = max(full_call_count - sum(calls for _, calls, _, _ in rows), 0)
    tokens = [tokens for _, _, tokens, _ in used_rows]
    costs = [cost for _, _, _, cost in used_rows]
    return _CandidateUsage(_sum_known(costs), _sum_known(tokens), call_count, saved_call_count)


def _sum_known(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(value or 0 for value in values)


def _choose_costs(usages: dict[int, _CandidateUsage]) -> dict[int, float]:
    """Return dollars if they are known for all candidates, or else tokens, or else calls."""
    for field_name in ("cost_usd", "tokens"):
        costs = {column: getattr(usage, field_name) for column, usage in usages.items()}
        if None not in costs.values():
            return costs
    return {column: usage.call_count for column, usage in usages.items()}
