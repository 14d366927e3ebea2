"""Runs asyncio code on a simulated clock, which jumps to the next timer instead of waiting.

It suits async backends and mocked HTTP. Threads and real sockets would always time out.
"""

import asyncio
import selectors
import time
from contextlib import contextmanager
from unittest.mock import patch

# Every loop iteration takes some time, so that a timer for a rounding error's length expires.
_MIN_ITERATION_SECONDS = 1e-6


class SimulatedClock:
    """`now` is the number of simulated seconds since the clock was created."""

    def __init__(self):
        self.now = 0.0


class _SimulatedSelector(selectors.DefaultSelector):
    def __init__(self, clock):
        super().__init__()
        self._clock = clock

    def select(self, timeout=None):
        events = super().select(None if timeout is None else 0)
        if not events:
            self._clock.now += max(timeout or 0, _MIN_ITERATION_SECONDS)
        return events


@contextmanager
def simulate_time():
    """Yield a clock that drives `time.monotonic`, `time.time` and new event loops."""
    clock = SimulatedClock()
    start_timestamp = time.time()

    def create_event_loop():
        return asyncio.SelectorEventLoop(_SimulatedSelector(clock))

    with (
        patch("time.monotonic", lambda: clock.now),
        patch("time.time", lambda: start_timestamp + clock.now),
        patch("asyncio.new_event_loop", create_event_loop),
    ):
        yield clock
