"""Executes the runs of a sweep at the same time, under one budget."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.client.cancellation import CancellationToken, StopReason
from harness.errors import InputError
from harness.execution.progress import report_progress
from harness.rendering.progress import ProgressUpdate, print_warning
from harness.results.models import Summary, Sweep
from harness.runs.job import RunJob, connect_tools, list_start_warnings, store_stop_reason
from harness.runs.preflight import check_first_requests
from harness.runs.setup import RunSetup
from harness.storage.run_file import RunFile, open_writer

_MAX_CONCURRENT_RUNS = 32  # each one has several open files
_SWEEP_STOP_REASONS = (StopReason.BUDGET, StopReason.DISK, StopReason.INTERRUPTED)


@dataclass
class SweepMember:
    """One run of a sweep.

    Attributes:
        path: Its run file, which is open only while the run executes.
        setup: Its task and backends.
        item_count: The number of its items.
        create_job: Returns its job, given its open run file.
        job: Its job, once it has started.
        summary: Its summary, once it has ended without an error.
        error: The input error that ended it.
    """

    path: Path
    setup: RunSetup
    item_count: int
    create_job: Callable[[RunFile], RunJob]
    job: RunJob | None = None
    summary: Summary | None = None
    error: InputError | None = None


class SweepJob:
    """Executes runs concurrently. A run that fails does not stop the others."""

    def __init__(self, members: Sequence[SweepMember], show_progress: bool) -> None:
        self._members = members
        self._show_progress = show_progress
        self._cancellation = CancellationToken()  # stops the runs that have not started
        self._running_jobs: list[RunJob] = []

    async def execute(self) -> None:
        """Check the first requests of every run, and then execute the runs."""
        for member in self._members:
            with open_writer(member.path) as run:
                async with connect_tools(member.setup):
                    await check_first_requests(member.setup, run)
        if not self._show_progress:
            await self._execute_runs()
            return
        warnings = [each for member in self._members for each in list_start_warnings(member.setup)]
        for warning in dict.fromkeys(warnings):
            print_warning(warning)
        progress_task = asyncio.create_task(report_progress("sweep", self._get_progress))
        try:
            await self._execute_runs()
        finally:
            progress_task.cancel()
            await asyncio.wait([progress_task])

    async def _execute_runs(self) -> None:
        endpoints = [each for member in self._members for each in member.setup.endpoints.values()]
        is_offline = all(loaded.is_offline for loaded in endpoints)  # such runs never wait
        semaphore = asyncio.Semaphore(1 if is_offline else _MAX_CONCURRENT_RUNS)
        try:
            await gather_all(self._execute_member(member, semaphore) for member in self._members)
        except asyncio.CancelledError:
            self._cancellation.stop(StopReason.INTERRUPTED, "interrupted")
            raise

    async def _execute_member(self, member: SweepMember, semaphore: asyncio.Semaphore) -> None:
        async with semaphore:
            if self._cancellation.reason:
                return
            with open_writer(member.path) as run:
                job = member.create_job(run)
                await self._execute_job(member, job)
                self._finish_job(member, job)

    async def _execute_job(self, member: SweepMember, job: RunJob) -> None:
        member.job = job
        self._running_jobs.append(job)
        try:
            await job.execute()
        except InputError as error:
            member.error = error
            job.cancellation.stop(StopReason.FATAL, str(error))
            store_stop_reason(job.run, job.cancellation)
            job.run.commit()
        finally:
            self._running_jobs.remove(job)
        stop = job.cancellation
        if stop.reason is not None and stop.reason in _SWEEP_STOP_REASONS:
            self._cancellation.stop(stop.reason, stop.message, stop.flag)

    def _finish_job(self, member: SweepMember, job: RunJob) -> None:
        try:
            member.summary = None if member.error else job.finish()
        except InputError as error:
            member.error = error

    def _get_progress(self) -> ProgressUpdate:
        started = [member.job.get_progress() for member in self._members if member.job]
        running = [job.get_progress() for job in self._running_jobs]
        is_stopping = bool(running) and all(update.stopping for update in running)
        statuses = [update.status for update in running if update.stopping == is_stopping]
        return ProgressUpdate(
            finished_items=sum(update.finished_items for update in started),
            total_items=sum(member.item_count for member in self._members),
            accuracy=None,
            tokens=sum(update.tokens for update in started),
            status=next(filter(None, statuses), ""),
            stopping=is_stopping,
        )

    def finish(self) -> Sweep:
        """Return the summaries of all runs, including those that failed or were not started.

        Raises:
            InputError: Every run failed, or one failed in a way that its summary does not show.
        """
        from harness.analysis.sweep_results import build_sweep  # imports NumPy

        members = self._members
        for member in members:
            if member.job is None and self._cancellation.reason is not StopReason.DISK:
                with open_writer(member.path) as run:
                    store_stop_reason(run, self._cancellation)
                    run.commit()
        summaries = [member.summary for member in members]
        margin = members[0].setup.settings.margin
        sweep = build_sweep([member.path for member in members], summaries, margin)
        self._raise_unreported_error(sweep)
        return sweep

    def _raise_unreported_error(self, sweep: Sweep) -> None:
        failed_members = [member for member in self._members if member.error]
        incomplete_paths = {summary.run for summary in sweep.runs if not summary.complete}
        for member in failed_members:
            if (
                len(failed_members) == len(self._members)
                or str(member.path) not in incomplete_paths
            ):
                raise InputError(f"the sweep's run {member.path} failed: {member.error}")


async def gather_all(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Await all `coroutines` to their end, also after an error or a cancellation.

    Unlike a task group, this passes on every cancellation, and a run needs a second one to abandon
    its calls in flight.
    """
    for result in await asyncio.gather(*coroutines, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
