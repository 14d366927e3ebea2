"""The rows of the viewer's list of runs."""

import time
from collections import defaultdict
from functools import lru_cache
from itertools import permutations
from pathlib import Path
from typing import Literal, NamedTuple

from harness.analysis.sequential_state import read_used_item_indices
from harness.analysis.summary import summarize_run
from harness.analysis.sweep_membership import SweepMembership, read_membership
from harness.errors import InputError
from harness.storage.queries import count_samples
from harness.storage.run_file import RunFile, open_reader
from harness.viewer.snapshot import read_file_version

type SortKey = Literal["name", "task", "model", "item_count", "accuracy", "cost_usd", "created"]

_MAX_CACHED_ROWS = 4096
_MAX_RECOUNTED_SAMPLES = 100_000


class RunRow(NamedTuple):
    """One run. `run_name` identifies its file, and `name` is its label or else its file name."""

    run_name: str
    name: str
    task: str | None = None
    model: str | None = None
    item_count: int | None = None
    sample_count: int | None = None
    created: float | None = None
    accuracy: float | None = None
    interval: tuple[float, float] | None = None
    cost_usd: float | None = None
    status: str = ""
    membership: SweepMembership | None = None

    def format_date(self) -> str:
        """Format the time of creation in the local time zone."""
        return "" if self.created is None else time.strftime("%F %R", time.localtime(self.created))


def build_run_rows(paths: dict[str, Path], sort_key: SortKey, descending: bool) -> list[RunRow]:
    """Return a sorted row for each of `paths`. Rows with an unknown value come last."""
    rows = [_read_row(name, path, read_file_version(path)) for name, path in paths.items()]
    known_rows = [row for row in rows if getattr(row, sort_key) is not None]
    known_rows.sort(key=lambda row: getattr(row, sort_key), reverse=descending)
    return known_rows + [row for row in rows if getattr(row, sort_key) is None]


def select_runs_to_compare(rows: list[RunRow], new_name: str | None) -> tuple[str, str] | None:
    """Return the default base and new run: the newest two runs of one task, or None.

    If `new_name` is set, it is the new run.
    """
    finished_rows = [row for row in rows if row.accuracy is not None]
    finished_rows.sort(key=lambda row: row.created or 0, reverse=True)
    for new_row, base_row in permutations(finished_rows, 2):
        if new_row.task == base_row.task and new_name in (None, new_row.run_name):
            return base_row.run_name, new_row.run_name
    return None


def group_sweep_rows(rows: list[RunRow]) -> dict[str, list[RunRow]]:
    """Return the rows of each sweep in its planned order, by the sweep's id."""
    rows_by_sweep: dict[str, dict[tuple[int, str], RunRow]] = defaultdict(dict)
    for row in rows:
        if row.membership:
            rows_by_sweep[row.membership.sweep_id][row.membership.run_index, row.run_name] = row
    return {
        sweep_id: [sweep_rows[key] for key in sorted(sweep_rows)]
        for sweep_id, sweep_rows in rows_by_sweep.items()
    }


@lru_cache(_MAX_CACHED_ROWS)
def _read_row(run_name: str, path: Path, file_version: str) -> RunRow:
    """`file_version` is part of the cache key."""
    try:
        with open_reader(path) as run_file:
            settings = run_file.read_metadata("resolved")
            used_indices = read_used_item_indices(run_file)
            row = RunRow(
                run_name=run_name,
                name=settings.get("name") or run_name,
                task=run_file.read_metadata("task")["name"],
                model=settings["model"] or (run_file.read_metadata("backend") or {}).get("name"),
                item_count=len(used_indices) if used_indices else run_file.count_items(),
                sample_count=settings["n"],
                created=run_file.read_metadata("created"),
                membership=read_membership(run_file),
            )
            return _add_totals(row, run_file)
    except InputError as error:
        return RunRow(run_name, run_name, status=str(error))


def _add_totals(row: RunRow, run_file: RunFile) -> RunRow:
    """Use the totals that the run's writer stored. Without them, summarize only a small run."""
    totals = run_file.read_metadata("totals") or {}
    if totals.get("accuracy") is not None:
        return row._replace(
            accuracy=totals["accuracy"], interval=totals["interval"], cost_usd=totals["cost_usd"]
        )
    sample_limit = run_file.read_metadata("resolved")["n"]
    if run_file.count_items() * sample_limit > _MAX_RECOUNTED_SAMPLES:
        sample_count = count_samples(run_file, sample_limit)
        return row._replace(status=f"{sample_count:,} samples so far; open the run for its result")
    summary = summarize_run(run_file)
    progress = f"{summary.items_done:,} of {summary.items:,} items finished"
    return row._replace(
        accuracy=summary.accuracy,
        interval=summary.interval,
        cost_usd=summary.cost_usd,
        status="" if summary.complete else progress,
    )
