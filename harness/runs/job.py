"""A job is the part of an API function that needs an event loop. `RunJob` executes one run."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Protocol

from harness.analysis.export import iter_records
from harness.analysis.sequential_state import write_sequential_state
from harness.analysis.summary import summarize_run
from harness.backend import CallStatus
from harness.client.cancellation import CancellationToken, StopReason
from harness.client.group import ClientGroup
from harness.client.shared_limits import SharedLimits
from harness.errors import InputError, wrap_plugin_errors
from harness.execution.progress import build_progress_update, report_progress
from harness.execution.sampler import Sampler
from harness.execution.scheduler import Scheduler
from harness.rendering.progress import ProgressUpdate, print_warning
from harness.results.models import Summary
from harness.runs.event_loop import run_with_graceful_cancellation
from harness.runs.preflight import PreflightError, check_first_requests
from harness.runs.preparation import needs_preparation
from harness.runs.reuse import ReusedReplies
from harness.runs.setup import RunSetup
from harness.settings import Settings
from harness.signatures import get_parameters
from harness.storage.calls import count_calls
from harness.storage.run_file import RunFile
from harness.task import Findings

if TYPE_CHECKING:
    from harness.runs.sequential import MonitoredRun


class Job[Result](Protocol):
    """Prepared work. Only `execute` runs on an event loop, which the caller owns."""

    async def execute(self) -> None:
        """Do the work."""

    def finish(self) -> Result:
        """Return the result of the work, also after it was cancelled."""


class RunJob:
    """Takes the samples that a run lacks, until it is complete or has to stop.

    Attributes:
        monitored_run: The run's connection to a rule that can stop it early. A race sets it.
            Otherwise it follows from the settings.
    """

    def __init__(
        self,
        setup: RunSetup,
        run: RunFile,
        limits: SharedLimits,
        show_progress: bool,
        was_finished: Callable[[int, int], bool] | None = None,
    ) -> None:
        self.setup = setup
        self.run = run
        self.cancellation = limits.create_cancellation_token()
        self.monitored_run: MonitoredRun | None = None
        self._limits = limits
        self._show_progress = show_progress
        self._was_finished = was_finished
        self._scheduler: Scheduler | None = None
        self._clients: ClientGroup | None = None
        self._item_count = run.count_items()

    async def execute(self) -> None:
        """Take the samples, and record why the run stopped if it did."""
        async with connect_tools(self.setup):
            await self._execute_with_tools()

    async def _execute_with_tools(self) -> None:
        settings = self.setup.settings
        cancellation = self.cancellation
        clients = ClientGroup(settings, self.setup.endpoints, self.run, self._limits, cancellation)
        self._clients = clients
        await check_first_requests(self.setup, self.run)
        self.run.write_metadata(mcp_tools=[tool.spec for tool in self.setup.tools])
        self._start_monitoring()
        call_functions = clients.call_functions
        reused = ReusedReplies(self.setup, self.run.path) if settings.reuse else None
        if reused:
            call_functions = {
                role: reused.wrap_call_function(call, self.run)
                for role, call in call_functions.items()
            }
        context = self.setup.build_ask_context(call_functions)
        sampler = Sampler(self.setup.task, context, self.run, self._was_finished)
        self._scheduler = Scheduler(
            sampler, clients, self.run, settings, cancellation, self.monitored_run
        )
        try:
            await run_with_graceful_cancellation(
                self._collect_samples(self._scheduler, clients), cancellation
            )
        finally:
            if reused:
                reused.close()
            self._store_stop_reason(clients.warnings)

    def _start_monitoring(self) -> None:
        if self._was_finished:  # rescoring keeps the items that the run uses
            return
        self.monitored_run = self.monitored_run or create_monitored_run(
            self.setup.settings, self.run
        )
        if self.monitored_run:
            self.monitored_run.open(self.cancellation)
            write_sequential_state(self.run, self.monitored_run.build_state())

    def get_progress(self) -> ProgressUpdate:
        """Return the run's progress for the display."""
        if self._scheduler is None or self._clients is None:
            return ProgressUpdate(0, self._item_count, None, 0)
        return build_progress_update(
            self._item_count, self._scheduler, self._clients, self.cancellation
        )

    async def _collect_samples(self, scheduler: Scheduler, clients: ClientGroup) -> None:
        progress_task = None
        if self._show_progress:
            for warning in list_start_warnings(self.setup):
                print_warning(warning)
            task_name = self.run.read_metadata("task")["name"]
            progress_task = asyncio.create_task(report_progress(task_name, self.get_progress))
        try:
            await clients.run_passes(scheduler.run_pass)
        except* sqlite3.Error as errors:
            self.cancellation.stop_for_storage_error(errors.exceptions[0])
        finally:
            if progress_task:
                progress_task.cancel()
                await asyncio.wait([progress_task])

    def _store_stop_reason(self, client_warnings: list[str]) -> None:
        try:
            store_stop_reason(self.run, self.cancellation)
            self.run.write_metadata(
                warnings=[*self.setup.list_summary_warnings(), *client_warnings]
            )
            self.run.commit()
        except sqlite3.Error as error:
            self.cancellation.stop_for_storage_error(error)

    def finish(self) -> Summary:
        """Return the run's summary, or raise `InputError` if its input or credentials are bad."""
        cancellation = self.cancellation
        if self.monitored_run and cancellation.reason is not StopReason.DISK:
            write_sequential_state(self.run, self.monitored_run.build_state())
            self.run.commit()
        if cancellation.reason is StopReason.FATAL:
            raise self._build_fatal_error()
        if cancellation.reason not in (StopReason.DISK, StopReason.INTERRUPTED):
            self._store_findings()
        margin = self.setup.settings.margin
        summary = summarize_run(self.run, margin=margin)
        can_compare = summary.items_done and cancellation.reason is not StopReason.DISK
        if self.setup.settings.against and can_compare:
            self._store_comparison(has_accuracy=summary.accuracy is not None)
            summary = summarize_run(self.run, margin=margin)
        if not summary.complete and cancellation.message:
            summary.stopped = cancellation.message  # a full disk may have kept it out of the file
        self._store_totals(summary)
        sample_count = sum(summary.samples.model_dump().values())
        if summary.complete and summary.samples.refused == sample_count:
            raise InputError(f"every sample was refused: {next(iter(summary.reasons))}")
        return summary

    def _store_comparison(self, has_accuracy: bool) -> None:
        """Store the comparison with the base run, so that `show` does not need that run."""
        from harness.analysis.comparison import compare_runs

        settings = self.setup.settings
        gate_margin = settings.fail_if_worse if has_accuracy else None
        self.run.write_metadata(comparison=None)
        self.run.commit()
        try:
            # The verdict and the gate take the worst case of the missing items.
            comparison = compare_runs(settings.against, self.run.path, gate_margin, max_missing=1)
        except InputError as error:
            if (self.monitored_run or gate_margin is not None) and has_accuracy:
                raise
            print_warning(f"the run can't be compared with its base run: {error}")
        else:
            self.run.write_metadata(comparison=comparison.model_dump(mode="json"))
            self.run.commit()

    def _store_findings(self) -> None:
        took_samples = self._scheduler is not None and self._scheduler.taken_sample_count > 0
        if (
            took_samples
            or needs_preparation(self.setup.task)
            or not self.run.read_metadata("findings")
        ):
            with wrap_plugin_errors("the task's findings()"):
                findings = self._call_findings()
                self.run.write_metadata(findings=findings and findings.model_dump())
            self.run.commit()

    def _call_findings(self) -> Findings | None:
        """A `findings` method that has a `records` parameter gets the run's full export."""
        method: Callable[..., Findings | None] = self.setup.task.findings
        if "records" in get_parameters(method):
            return method(records=iter_records(self.run, "full", None, None))
        return method()

    def _store_totals(self, summary: Summary) -> None:
        """Cache the figures that `harness list` shows, so that it need not read every sample."""
        with suppress(sqlite3.Error):
            self.run.write_metadata(
                totals={
                    "accuracy": summary.accuracy,
                    "interval": summary.interval,
                    "cost_usd": summary.cost_usd,
                }
            )
            self.run.commit()

    def _build_fatal_error(self) -> InputError:
        task_error = self._scheduler and self._scheduler.error
        if task_error and type(task_error) is not InputError:
            return task_error  # a mismatch, for which the caller suggests a command
        message = self.cancellation.message
        if self.cancellation.flag:  # the message ends with the command that raises the flag
            return InputError(message)
        if reply_count := count_calls(self.run, status=CallStatus.OK):
            advice = f"{reply_count:,} replies are stored. After fixing the cause, run:"
            return InputError(f"{message}\n{advice}\n{self.run.resume_command}")
        return InputError(f"{message}\nThe run file is {self.run.path}")


@asynccontextmanager
async def connect_tools(setup: RunSetup) -> AsyncIterator[None]:
    """Set `setup.tools` to the tools of the run's MCP servers, and disconnect on exit."""
    async with AsyncExitStack() as stack:
        if setup.settings.mcp:
            from harness.mcp_tools import connect_mcp_servers

            try:
                tools = await stack.enter_async_context(connect_mcp_servers(setup.settings.mcp))
            except InputError as error:
                raise PreflightError(str(error)) from error
            setup.tools = tools
        yield


def create_monitored_run(settings: Settings, run: RunFile) -> MonitoredRun | None:
    """Connect `run` to the rule of `--against` or `--precision`, if `settings` have one."""
    if not (settings.against or settings.precision) or run.read_metadata("takes_all_items"):
        return None
    from harness.runs.sequential_setup import (  # NumPy
        create_comparison_monitor,
        create_precision_monitor,
    )

    if settings.precision:
        return create_precision_monitor(settings, settings.precision, run)
    return create_comparison_monitor(settings, run)


def list_start_warnings(setup: RunSetup) -> list[str]:
    """Return the warnings that are printed before a run's first call."""
    settings = setup.settings
    if settings.n > 1 and settings.model_endpoint.temperature == 0:
        return [*setup.warnings, "samples at temperature 0 tend to be identical"]
    return setup.warnings


def store_stop_reason(run: RunFile, cancellation: CancellationToken) -> None:
    """Record why the run stopped, or that it did not."""
    run.write_metadata(
        stopped=cancellation.message or None,
        stop_reason=cancellation.reason,
        stop_flag=cancellation.flag,
    )
