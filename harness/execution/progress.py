"""Sends the progress of a run or sweep to the display."""

import asyncio
from collections.abc import Callable

from harness.client.cancellation import CancellationToken
from harness.client.group import ClientGroup
from harness.execution.scheduler import Scheduler
from harness.rendering.progress import ProgressDisplay, ProgressUpdate

_UPDATE_INTERVAL_SECONDS = 0.25


async def report_progress(description: str, get_update: Callable[[], ProgressUpdate]) -> None:
    """Update the progress display until this task is cancelled."""
    with ProgressDisplay(description) as display:
        while True:
            await asyncio.sleep(_UPDATE_INTERVAL_SECONDS)
            display.update(get_update())


def build_progress_update(
    total_items: int, scheduler: Scheduler, clients: ClientGroup, cancellation: CancellationToken
) -> ProgressUpdate:
    """Return the current progress of one run."""
    status = clients.describe_wait()
    if cancellation.reason:
        call_count = clients.count_calls_in_flight()
        status = f"stopping: waiting for {call_count} calls (Ctrl-C again exits at once)"
    finished_count = scheduler.finished_item_count
    has_accuracy = finished_count and scheduler.taken_sample_count
    return ProgressUpdate(
        finished_items=finished_count,
        total_items=total_items,
        accuracy=scheduler.total_score / finished_count if has_accuracy else None,
        tokens=clients.count_tokens(),
        status=status,
        stopping=cancellation.reason is not None,
    )
