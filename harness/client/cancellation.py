"""The token through which a run is stopped. All waits use it, so a stop ends them at once."""

import asyncio
from contextlib import suppress
from enum import StrEnum

_MIN_INTERRUPTIBLE_SLEEP_SECONDS = 0.05


class StopReason(StrEnum):
    """Why a run stopped before all of its samples were taken."""

    BUDGET = "budget"
    OUTAGE = "outage"
    DISK = "disk"
    FATAL = "fatal"
    INTERRUPTED = "interrupted"


class SampleSuspended(Exception):
    """Unwinds a sample that cannot continue in this pass. Its stored calls are kept."""


class ChangeNotifier:
    """Wakes the tasks that wait for a state change. Concurrent runs share one."""

    def __init__(self) -> None:
        self._waiters: list[asyncio.Future[None]] = []

    async def wait_for_change(self) -> None:
        """Wait until a call or a sample ends, or a run stops."""
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        await waiter

    def notify(self) -> None:
        """Wake every task in `wait_for_change`."""
        while self._waiters:
            waiter = self._waiters.pop()
            if not waiter.done():
                waiter.set_result(None)


class CancellationToken:
    """Holds the reason for stopping a run, and wakes the tasks that wait for a state change.

    Attributes:
        reason: Why the run stopped, or None while it is running.
        message: The explanation for the user.
        flag: The flag that the user must raise to continue, such as "--max-cost".
        wait_for_change: The method of `notifier`.
        notify: The method of `notifier`.
    """

    def __init__(self, notifier: ChangeNotifier | None = None) -> None:
        notifier = notifier or ChangeNotifier()
        self.wait_for_change = notifier.wait_for_change
        self.notify = notifier.notify
        self.reason: StopReason | None = None
        self.message = ""
        self.flag: str | None = None
        self._stop_event = asyncio.Event()

    def stop(self, reason: StopReason, message: str, flag: str | None = None) -> SampleSuspended:
        """Stop the run, and return an exception for the caller to raise if it is in a sample."""
        if self.reason is None or reason is StopReason.INTERRUPTED:
            self.reason = reason
            self.message = message
            self.flag = flag
        self._stop_event.set()
        self.notify()
        return SampleSuspended()

    def stop_for_storage_error(self, error: BaseException) -> None:
        """Stop the run because a write to its file failed."""
        self.stop(StopReason.DISK, f"the run file can't be written ({error})")

    async def sleep(self, seconds: float) -> None:
        """Sleep for `seconds`, or until the run stops."""
        if seconds < _MIN_INTERRUPTIBLE_SLEEP_SECONDS:
            await asyncio.sleep(seconds)
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._stop_event.wait()
