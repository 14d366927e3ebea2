"""Scores a run's stored replies again. The model is never called, but a judge may be."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from harness.analysis.item_results import iter_item_results
from harness.backend import CallStatus
from harness.client.cancellation import SampleSuspended
from harness.client.endpoints import BackendPool
from harness.client.shared_limits import SharedLimits
from harness.command_text import format_command
from harness.errors import InputError
from harness.plugins import is_task_file
from harness.rendering.progress import print_warning
from harness.results.models import Change, Summary
from harness.runs.items import iter_task_rows, reconcile_items
from harness.runs.job import RunJob
from harness.runs.preparation import prepare_task
from harness.runs.reopening import ReopenedRun
from harness.settings import JUDGE_ROLE, MODEL_ROLE, Endpoint
from harness.storage.calls import count_calls
from harness.storage.run_file import open_writer
from harness.storage.samples import (
    delete_answered_samples,
    has_previous_score,
    restore_scores_on_error,
)
from harness.tools import Tool


@contextmanager
def prepare_rescore(
    path: Path, changes: Mapping[str, Any], trust: bool, show_progress: bool, pool: BackendPool
) -> Iterator[RunJob]:
    """Yield the job that rescores the run at `path`. If it fails, the old scores are restored."""
    if "n" in changes or "limit" in changes:
        command = format_command("resume", path, changes)
        raise InputError(f"rescore adds no samples or items. For -n and --limit, run:\n{command}")
    with open_writer(path) as run:
        reopened = ReopenedRun("rescore", run, changes, trust, pool, skipped_roles=[MODEL_ROLE])
        endpoints = reopened.setup.settings.endpoints
        has_new_judge = JUDGE_ROLE in endpoints and not run.read_metadata("resolved")[JUDGE_ROLE]
        if show_progress and has_new_judge and _is_same_model(*endpoints.values()):
            print_warning("the task's new judge is the run's own model. --judge-model changes that")
        prepare_task(reopened.setup, run, show_progress)
        job = _RescoreJob(reopened, show_progress)
        with reopened.suggest_commands(), restore_scores_on_error(run):
            reopened.check_requests()
            rows = iter_task_rows(
                reopened.setup.task,
                reopened.setup.settings.limit,
                run.read_metadata("item_ids"),
                run,
            )
            reconcile_items(run, rows, may_add=False, may_rescore=True)
            delete_answered_samples(run)
            reopened.store_settings()
            yield job


def _is_same_model(model: Endpoint, judge: Endpoint) -> bool:
    return (model.backend, model.model) == (judge.backend, judge.model)


async def _suspend_sample(arguments: dict[str, Any]) -> NoReturn:
    """Stand in for an MCP tool. Rescoring only replays its stored results."""
    raise SampleSuspended


class _RescoreJob(RunJob):
    def __init__(self, reopened: ReopenedRun, show_progress: bool) -> None:
        setup = reopened.setup
        run = reopened.run
        was_finished = partial(has_previous_score, run)
        super().__init__(setup, run, SharedLimits(setup.settings), show_progress, was_finished)
        self._changed_params = reopened.changes.get("params", {})
        self._old_results = [
            (result.is_finished, result.answer, result.score) for result in iter_item_results(run)
        ]
        self._old_reply_count = count_calls(run, status=CallStatus.OK)
        self._old_stop_metadata = {
            key: run.read_metadata(key) for key in ("stopped", "stop_reason", "stop_flag")
        }

    async def execute(self) -> None:
        specs = self.run.read_metadata("mcp_tools") or ()
        self.setup.tools = [Tool(spec, _suspend_sample) for spec in specs]
        await self._execute_with_tools()
        if not self.cancellation.reason:  # the missing samples are missing for the same reason
            self.run.write_metadata(**self._old_stop_metadata)
            self.run.commit()

    def finish(self) -> Summary:
        summary = super().finish()
        has_new_replies = count_calls(self.run, status=CallStatus.OK) > self._old_reply_count
        if self.cancellation.reason and not has_new_replies:
            raise InputError(f"nothing was rescored: {self.cancellation.message}")
        summary.warnings += self._describe_earlier_overrides()
        summary.changed = list(self._iter_changes())
        return summary

    def _describe_earlier_overrides(self) -> list[str]:
        settings = self.setup.user_settings
        names = ", ".join(sorted(settings.params.keys() - self._changed_params.keys()))
        if not names or not is_task_file(settings.task):
            return []
        return [
            f"an earlier -p still overrides the task file's {names}. Give -p again to change it"
        ]

    def _iter_changes(self) -> Iterator[Change]:
        results = zip(self._old_results, iter_item_results(self.run), strict=True)
        for (was_finished, old_answer, old_score), new in results:
            is_comparable = was_finished and new.is_finished
            if is_comparable and (old_answer, old_score) != (new.answer, new.score):
                answers = (old_answer, new.answer)
                yield Change(id=new.id, gold=new.gold, answer=answers, score=(old_score, new.score))
