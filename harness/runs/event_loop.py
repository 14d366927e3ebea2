"""Runs a job to its end from blocking code, and converts Ctrl-C into a graceful cancellation."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from harness.client.cancellation import CancellationToken, StopReason

# Wrappers such as `timeout` signal a process and then its group, so one interrupt arrives twice.
_DUPLICATE_SIGNAL_SECONDS = 0.25
_MAX_GRACEFUL_INTERRUPTS = 2


async def run_with_graceful_cancellation(
    work: Coroutine[Any, Any, None], cancellation: CancellationToken
) -> None:
    """Await `work`. A first cancellation lets calls in flight finish; a second abandons them."""
    worker = asyncio.create_task(work)
    cancelled_error = None
    while not worker.done():
        try:
            await asyncio.wait([worker])
        except asyncio.CancelledError as error:
            if cancelled_error:
                worker.cancel()
            cancelled_error = error
            cancellation.stop(StopReason.INTERRUPTED, "interrupted")
    worker.result()
    if cancelled_error:
        raise cancelled_error


def run_until_complete(work: Coroutine[Any, Any, None]) -> bool:
    """Run `work` on a new event loop, and cancel it on SIGINT or SIGTERM.

    Returns:
        Whether a signal arrived.
    """
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)
    interrupt_times: list[float] = []

    def handle_interrupt() -> None:
        now = time.monotonic()
        if interrupt_times and now - interrupt_times[-1] < _DUPLICATE_SIGNAL_SECONDS:
            return
        interrupt_times.append(now)
        if len(interrupt_times) > _MAX_GRACEFUL_INTERRUPTS:
            raise KeyboardInterrupt  # a plug-in is blocking the loop
        if not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop), suppress(asyncio.CancelledError):
            loop.run_until_complete(task)

    with _handle_interrupts(handle_interrupt):
        if asyncio._get_running_loop() is None:
            run_loop()
        else:  # a notebook's own loop occupies this thread
            with ThreadPoolExecutor(1) as executor:
                executor.submit(run_loop).result()
    return bool(interrupt_times)


@contextmanager
def _handle_interrupts(handler: Callable[[], None]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handlers = {
        number: signal.signal(number, lambda *_: handler())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)
