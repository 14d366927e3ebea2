"""Continues a run: takes its missing samples, and any that new settings add."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.analysis.sequential_state import read_used_item_indices, write_sequential_state
from harness.analysis.summary import summarize_run
from harness.client.endpoints import BackendPool
from harness.client.shared_limits import SharedLimits
from harness.command_text import format_command
from harness.errors import InputError
from harness.rendering.progress import print_warning
from harness.runs.consistency import check_definition, check_stored_samples
from harness.runs.items import has_unchanged_items, iter_task_rows, reconcile_items
from harness.runs.job import RunJob, create_monitored_run, store_stop_reason
from harness.runs.preparation import prepare_task
from harness.runs.reopening import ReopenedRun
from harness.samples import MISSING_STATUSES, SampleStatus
from harness.settings import BUDGET_SETTINGS
from harness.storage.batches import read_open_batches
from harness.storage.calls import fill_missing_costs
from harness.storage.run_file import MISSING_LOG, RunFile, open_writer
from harness.storage.samples import delete_samples, delete_samples_with_missing_scores

_EARLY_STOP_SETTINGS = {"against", "precision", "fail_if_worse"}


@contextmanager
def prepare_resume(
    path: Path, changes: Mapping[str, Any], trust: bool, show_progress: bool, pool: BackendPool
) -> Iterator[RunJob]:
    """Check that the run at `path` can continue with `changes`, and yield the job that does it."""
    with open_writer(path) as run:
        changes = {**changes, **dict.fromkeys(_update_early_stop(run, changes))}
        reopened = ReopenedRun("resume", run, changes, trust, pool)
        _check_own_budget(run, changes)
        with reopened.suggest_commands():
            check_resumable(reopened, show_progress)
            settings = reopened.setup.settings
            if changes.get("against"):
                create_monitored_run(settings, run)  # refuses a bad base run before it is stored
            run.write_metadata(shares_budget=False)
            yield ResumeJob(reopened, SharedLimits(settings), show_progress)


def _update_early_stop(run: RunFile, changes: Mapping[str, Any]) -> set[str]:
    """Record whether the run now takes all items, and return the stored settings to remove.

    New early-stop settings replace the stored ones. Without any, a run that stopped early takes
    its other items.
    """
    given_names = {name for name, value in changes.items() if value is not None}
    if given_names & {*_EARLY_STOP_SETTINGS, "margin"}:
        run.write_metadata(takes_all_items=False)
        if "precision" in given_names:
            return _EARLY_STOP_SETTINGS - given_names
        return {"precision"} if "against" in given_names else set()
    if not (read_used_item_indices(run) and summarize_run(run).complete):
        return set()
    run.write_metadata(takes_all_items=True)
    # A gate stays in force, and is evaluated on all items once they are taken.
    has_gate = run.read_metadata("resolved")["fail_if_worse"] is not None
    return set() if has_gate else _EARLY_STOP_SETTINGS


def _check_own_budget(run: RunFile, changes: Mapping[str, Any]) -> None:
    if run.read_metadata("shares_budget") and not any(name in changes for name in BUDGET_SETTINGS):
        limits = {name: run.read_metadata("resolved")[name] for name in BUDGET_SETTINGS}
        raise InputError(
            "this run shared its budget with a sweep. Resume the sweep's directory, or give the "
            "run its own --max-calls, --max-tokens-total or --max-cost:\n"
            + format_command("resume", run.path, {**changes, **limits})
        )


def check_resumable(reopened: ReopenedRun, show_progress: bool) -> None:
    """Check the changed settings and items against the run, and add new items, uncommitted."""
    run = reopened.run
    settings = reopened.setup.settings
    if run.read_metadata("stop_reason") == MISSING_LOG:
        print_warning(run.read_metadata("stopped"))
    if read_open_batches(run) and not settings.batch:
        raise InputError(
            f"this run has a paid batch that is not collected yet:\n{run.resume_command} --batch"
        )
    reopened.check_requests()
    prepare_task(reopened.setup, run, show_progress)
    task = reopened.setup.task
    may_add = settings.limit != run.read_metadata("resolved")["limit"]
    if may_add or not has_unchanged_items(run, task, settings.limit):
        rows = iter_task_rows(task, settings.limit, run.read_metadata("item_ids"), run)
        reconcile_items(run, rows, may_add=may_add, may_rescore=False)
    check_definition(run, reopened.metadata)


class ResumeJob(RunJob):
    """Stores a run's changed settings, and takes the samples that it lacks."""

    def __init__(self, reopened: ReopenedRun, limits: SharedLimits, show_progress: bool) -> None:
        super().__init__(reopened.setup, reopened.run, limits, show_progress)
        self._reopened = reopened

    async def _execute_with_tools(self) -> None:
        await check_stored_samples(self.setup, self.run)
        self._delete_samples_to_retake()
        for role, loaded in self.setup.endpoints.items():
            if loaded.endpoint.price:
                fill_missing_costs(self.run, role, loaded.prices.compute_cost)
        if self.setup.settings.confidence != self.run.read_metadata("resolved")["confidence"]:
            self.run.write_metadata(settled_n=None)
        self._reopened.store_settings()
        write_sequential_state(self.run, None)  # a rule decides again, from the stored scores
        store_stop_reason(self.run, self.cancellation)
        self.run.commit()
        await super()._execute_with_tools()

    def _delete_samples_to_retake(self) -> None:
        # A permanent refusal is replayed from its stored call, so retaking it costs nothing.
        statuses = {*MISSING_STATUSES, SampleStatus.REFUSED}
        settings = self.setup.settings
        if settings.retries:
            statuses.add(SampleStatus.DROPPED)
        if settings.model_endpoint.max_tokens != self.run.read_metadata("resolved")["max_tokens"]:
            statuses.add(SampleStatus.TRUNCATED)
        delete_samples(self.run, statuses)
        delete_samples_with_missing_scores(self.run)
