"""The result of a sweep: runs that vary the task, its parameters, the model, n or the seed."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from harness.blocks import Block, Table, VerbatimText, WarningText
from harness.rendering.formatting import (
    format_cost,
    format_count,
    format_points,
    format_proportion,
    format_quantity,
)
from harness.results.base import (
    MAX_SCREEN_ROWS,
    SIMULATION_NOTICE,
    DisplayableResult,
    ResultModel,
    build_data_frame,
    build_sparse_table,
)
from harness.results.leaderboard import LeaderboardEntry, describe_leaderboard
from harness.results.sequential import Race
from harness.results.summary import Summary

if TYPE_CHECKING:
    from pandas import DataFrame

_FRAME_COLUMNS = (
    "task",
    "variant",
    "seed",
    "n",
    "accuracy",
    "calls",
    "cost_usd",
    "complete",
    "run",
)


class SweepPoint(ResultModel):
    """One variant at one n, averaged over its seeds.

    Attributes:
        task: The task's name.
        variant: The model and the parameters.
        n: The number of samples per item.
        accuracy: The mean accuracy.
        run_gap: The highest accuracy minus the lowest, or None if there is one seed.
        tokens: The mean number of tokens.
        cost_usd: The mean cost.
        frontier: Whether it is more accurate than every cheaper point on the same items.
    """

    task: str
    variant: str
    n: int
    accuracy: float
    run_gap: float | None
    tokens: float | None
    cost_usd: float | None
    frontier: bool = False


class Sweep(DisplayableResult):
    """The result of a sweep.

    Attributes:
        runs: The summary of each task, variant, seed and n.
        points: The means over the seeds, for each task, variant and n whose runs have an accuracy.
        leaderboard: The means over the tasks, best first.
        race: The outcome of `--race`.
        resume: The command that finishes an incomplete sweep.
        other_runs: If the sweep was read from a directory, the number of other run files in it.
    """

    runs: list[Summary]
    points: list[SweepPoint]
    leaderboard: list[LeaderboardEntry]
    race: Race | None = None
    resume: str | None = None
    other_runs: int = 0

    def to_pandas(self) -> DataFrame:
        """Return a row for each of `runs`. This needs the `pandas` extra."""
        return build_data_frame(
            {name: getattr(run, name) for name in _FRAME_COLUMNS} | {"tokens": run.tokens.total}
            for run in self.runs
        )

    def to_blocks(self, full: bool = False) -> list[Block]:
        variants = {entry.variant for entry in self.leaderboard}
        has_leaderboard = self._has_several_tasks() or len(variants) > 1 or self.race is not None
        has_several_seeds = any(point.run_gap is not None for point in self.points)
        blocks: list[Block] = [*self._describe_incomplete_runs(), self._build_runs_table()]
        if self.points and (has_several_seeds or not has_leaderboard):
            blocks.append(self._build_points_table())
        if has_leaderboard:
            blocks += describe_leaderboard(self.leaderboard)
        if self.race:
            blocks.append(self._format_race(self.race))
        warnings = dict.fromkeys(warning for run in self.runs for warning in run.warnings)
        blocks += [WarningText(f"Warning: {warning}.") for warning in warnings]
        paths = dict.fromkeys(run.run for run in self.runs)
        blocks.append(VerbatimText("\n".join(["Run files:", *paths])))
        if self.other_runs:
            other_runs = format_quantity(self.other_runs, "other run file")
            blocks.append(f"This is the newest sweep in the directory, which has {other_runs}.")
        return blocks

    def _has_several_tasks(self) -> bool:
        return len({run.task for run in self.runs}) > 1

    def _describe_incomplete_runs(self) -> Iterator[str]:
        incomplete_runs = [run for run in self.runs if not run.complete]
        if not incomplete_runs:
            return
        variants_by_cause: dict[str | None, set[str]] = defaultdict(set)
        for run in incomplete_runs:
            variants_by_cause[run.stopped].add(run.variant)
        for cause, variants in islice(variants_by_cause.items(), MAX_SCREEN_ROWS):
            variant = variants.pop() if len(variants) == 1 else ""
            yield WarningText(": ".join(filter(None, ["INCOMPLETE", variant, cause])))
        commands = dict.fromkeys(run.format_resume_command(self.resume) for run in incomplete_runs)
        if self.resume and len(commands) > 1:
            commands.pop(self.resume, None)  # the others add the flag whose limit must be raised
        yield VerbatimText("\n".join(["To finish:", *commands]))

    def _build_runs_table(self) -> Table:
        first_run = self.runs[0]
        title = "Runs" if self._has_several_tasks() else first_run.task
        if first_run.backend and all(run.backend == first_run.backend for run in self.runs):
            title += f" on {first_run.backend}"
        if any(run.simulated for run in self.runs):
            title += f"\n{SIMULATION_NOTICE}"
        return self._build_table(title, [_format_run(run) for run in self.runs])

    def _build_points_table(self) -> Table:
        title = "Means over the seeds. Best value: no cheaper row is as accurate."
        return self._build_table(title, [_format_point(point) for point in self.points])

    def _build_table(self, title: str, records: list[dict[str, str | None]]) -> Table:
        if not self._has_several_tasks():
            records = [record | {"task": None} for record in records]
        return build_sparse_table(title, records)

    def _format_race(self, race: Race) -> str:
        if race.winner is None:
            return WarningText("The race has no winner, because some of its runs are incomplete.")
        winner = self.runs[race.winner]
        label = winner.variant
        if any(run.n != winner.n for run in self.runs):
            label = f"{label} n={winner.n}".lstrip()
        remaining = f"the {len(race.remaining)} remaining candidates"
        if not race.decided:
            outcome = f"Undecided: the items ran out. Of {remaining}, {label} is the most accurate."
        elif len(race.remaining) == 1:
            outcome = f"Winner: {label}, the only candidate that was not dropped."
        else:
            margin = format_points(race.margin)
            outcome = f"Winner: {label}, the cheapest of {remaining}, which are within {margin}."
        return f"{outcome}\nThe race saved about {format_quantity(race.calls_saved, 'call')}."


def _format_run(run: Summary) -> dict[str, str | None]:
    has_tokens_per_correct = run.tokens_per_correct is not None
    return {
        "task": run.task,
        "variant": run.variant,
        "seed": str(run.seed),
        "n": str(run.n),
        "accuracy": format_proportion(run.accuracy),
        "missing items": format_count(run.missing_count) if run.missing_count else None,
        "calls": format_count(run.calls),
        "rate-limited calls": format_count(run.rate_limited) if run.rate_limited else None,
        "tokens": format_count(run.tokens.total),
        "tokens per correct answer": (
            format_count(run.tokens_per_correct) if has_tokens_per_correct else None
        ),
        "cost": None if run.cost_usd is None else format_cost(run.cost_usd),
        "wrong consensus": format_count(run.wrong_consensus) if run.failures else None,
    }


def _format_point(point: SweepPoint) -> dict[str, str | None]:
    return {
        "task": point.task,
        "variant": point.variant,
        "n": str(point.n),
        "accuracy": format_proportion(point.accuracy),
        "best minus worst seed": None if point.run_gap is None else format_points(point.run_gap),
        "tokens": format_count(point.tokens),
        "cost": None if point.cost_usd is None else format_cost(point.cost_usd),
        "best value": "yes" if point.frontier else "no",
    }
