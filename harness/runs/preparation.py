"""Runs a task's long local work, such as training, with checkpoints in the run file."""

from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import Any

from harness.errors import InputError, wrap_plugin_errors
from harness.rendering.progress import print_status
from harness.runs.items import iter_task_rows, reconcile_items
from harness.runs.preflight import PreflightError
from harness.runs.setup import RunSetup
from harness.storage.run_file import RunFile, open_reader
from harness.task import Task

_CHECKPOINT_PREFIX = "checkpoint:"
_FIRST_REPORT_DELAY_SECONDS = 2.0
_REPORT_INTERVAL_SECONDS = 10.0


def needs_preparation(task: Task) -> bool:
    """Whether `task` overrides `prepare_run`."""
    return type(task).prepare_run is not Task.prepare_run


def prepare_task(setup: RunSetup, run: RunFile, show_progress: bool) -> None:
    """Call the task's `prepare_run`, if it has one."""
    if not needs_preparation(setup.task):
        return
    advice = f"The finished steps are stored. To continue:\n{run.resume_command}"
    try:
        with wrap_plugin_errors("the task's prepare_run()"):
            setup.task.prepare_run(_StoredPreparation(run, show_progress))
    except InputError as error:
        if _has_checkpoints(run):
            raise InputError(f"{error}\n{advice}") from None
        raise PreflightError(str(error)) from None
    except KeyboardInterrupt:
        if show_progress:
            print_status(advice)
        raise


def prepare_new_run(setup: RunSetup, run: RunFile, show_progress: bool) -> None:
    """Prepare the task of a new run, and store the cells that its items gain."""
    if needs_preparation(setup.task):
        prepare_task(setup, run, show_progress)
        rows = iter_task_rows(setup.task, setup.settings.limit, run.read_metadata("item_ids"), run)
        reconcile_items(run, rows, may_add=False, may_rescore=False)
        run.commit()


def delete_refused_runs(paths: Sequence[Path]) -> None:
    """Delete the runs that were refused before their first call, unless one has a checkpoint."""
    for path in paths:
        with open_reader(path) as run:
            if _has_checkpoints(run):
                return
    for path in paths:
        path.unlink()


def _has_checkpoints(run: RunFile) -> bool:
    return any(key.startswith(_CHECKPOINT_PREFIX) for key in run.metadata)


class _StoredPreparation:
    """Implements `Preparation` on a run file's metadata."""

    def __init__(self, run: RunFile, show_progress: bool) -> None:
        self._run = run
        self._show_progress = show_progress
        self._start_time: float | None = None
        self._next_report_time = 0.0

    def read_checkpoint(self, key: str) -> Any:
        return self._run.read_metadata(_CHECKPOINT_PREFIX + key)

    def write_checkpoint(self, key: str, value: Any) -> None:
        self._run.write_metadata(**{_CHECKPOINT_PREFIX + key: value})
        self._run.commit()

    def report_progress(self, fraction: float, status: str) -> None:
        now = monotonic()
        if self._start_time is None:  # the time to load models is not part of the estimate
            self._start_time = now
            self._next_report_time = now + _FIRST_REPORT_DELAY_SECONDS
        if not self._show_progress or now < self._next_report_time or fraction <= 0:
            return
        self._next_report_time = now + _REPORT_INTERVAL_SECONDS
        remaining_minutes = (now - self._start_time) * (1 - fraction) / fraction / 60
        task_name = self._run.read_metadata("task")["name"]
        remaining = f"about {max(round(remaining_minutes), 1):,} min left"
        print_status(f"{task_name} | {fraction:.0%} | {remaining} | {status}")
