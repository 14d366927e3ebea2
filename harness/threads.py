"""Runs users' blocking functions without stalling the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread


def run_in_daemon_thread[Result](call: Callable[[], Result]) -> asyncio.Future[Result]:
    """Start `call` in a thread. Unlike an executor's, a stuck daemon does not block the exit."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run_call() -> None:
        try:
            future.set_result(call())
        except (SystemExit, StopIteration) as error:  # an asyncio future cannot carry these
            wrapper = RuntimeError(f"the function raised {error!r}")
            future.set_exception(wrapper.with_traceback(error.__traceback__))
        except Exception as error:
            future.set_exception(error)

    Thread(target=run_call, daemon=True).start()
    return asyncio.wrap_future(future)
