import random

import pytest
from simulated_time import simulate_time


@pytest.fixture
def clock(monkeypatch):
    """Simulated time. Backends must be async, since a thread would always time out."""
    random.seed(0)  # the jitter of retries
    monkeypatch.setattr("harness.execution.progress._UPDATE_INTERVAL_SECONDS", 3600)
    with simulate_time() as simulated_clock:
        yield simulated_clock
