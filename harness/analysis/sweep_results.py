"""Builds the result of a sweep from its run files."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from harness.analysis.leaderboard import rank_candidates
from harness.analysis.leaderboard_scores import load_run_scores
from harness.analysis.summary import summarize_run
from harness.analysis.sweep_membership import find_newest_sweep, read_membership
from harness.analysis.sweep_points import compute_sweep_points
from harness.errors import InputError
from harness.results.models import Summary, Sweep
from harness.results.sequential import Race
from harness.settings import DEFAULT_MARGIN
from harness.storage.references import find_run_files
from harness.storage.run_file import RunFile, open_reader


def read_sweep(directory: Path, margin: float = DEFAULT_MARGIN) -> Sweep:
    """Return the newest sweep in `directory`, or all its runs if none of them is part of a sweep.

    Raises:
        InputError: `directory` has no run file.
    """
    paths = list(find_newest_sweep(directory)) or find_run_files([directory])[::-1]
    if not paths:
        raise InputError(f"{directory} has no run files")
    sweep = build_sweep(paths, [None] * len(paths), margin)
    sweep.other_runs = len(list(directory.glob("*.db"))) - len(paths)
    return sweep


def build_sweep(
    paths: Sequence[Path], known_summaries: Sequence[Summary | None], margin: float
) -> Sweep:
    """Return the result of the runs at `paths`. A summary that is None is read from its file."""
    summaries = []
    for path, known_summary in zip(paths, known_summaries, strict=True):
        with open_reader(path) as run:
            largest = known_summary or summarize_run(run, margin=margin)
            summaries += _summarize_sample_counts(run, largest, margin)
    with open_reader(paths[0]) as run:
        race = _read_race(run, len(paths))
        can_resume = read_membership(run) and not all(summary.complete for summary in summaries)
    run_scores = load_run_scores(summaries)
    return Sweep(
        runs=summaries,
        points=compute_sweep_points(run_scores),
        leaderboard=rank_candidates(run_scores),
        race=race,
        resume=f"harness resume {shlex.quote(str(paths[0].parent))}" if can_resume else None,
    )


def _summarize_sample_counts(run: RunFile, largest: Summary, margin: float) -> list[Summary]:
    membership = read_membership(run)
    if membership is None:
        return [largest]
    summaries = [summarize_run(run, n, margin) for n in membership.smaller_sample_counts]
    summaries.append(largest)
    for summary in summaries:
        summary.task = membership.task
        summary.variant = membership.variant
    return summaries


def write_race(run: RunFile, race: Race | None, candidate_count: int) -> None:
    """Store the outcome of the race that `run` is part of."""
    stored = race and {"candidate_count": candidate_count, "outcome": race.model_dump()}
    run.write_metadata(race=stored)


def _read_race(run: RunFile, candidate_count: int) -> Race | None:
    """Return the stored outcome, unless run files were removed, which invalidates its indices."""
    stored = run.read_metadata("race")
    if stored and stored["candidate_count"] == candidate_count:
        return Race.model_validate(stored["outcome"])
    return None
