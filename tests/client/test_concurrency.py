import asyncio
import statistics
import threading

import pytest
from helpers import VoteTableTask, write_task

import harness
from harness.client.concurrency import ConcurrencyController


@pytest.mark.parametrize(
    ("slot_count", "reply_seconds", "min_limit", "max_limit"),
    [(1, 1, 1, 4), (30, 1, 16, 64), (10_000, 1, 256, 512), (1, 0.001, 16, 64)],
)
def test_limit_matches_the_server_capacity(slot_count, reply_seconds, min_limit, max_limit):
    controller = ConcurrencyController(None, timeout=600)
    now = 0.0
    limits = []
    for _ in range(200):
        limits.append(controller.limit)
        start_time = now
        now += max(controller.limit / slot_count, 1) * reply_seconds
        controller.is_saturated = True
        for _ in range(controller.limit):
            controller.record_call(start_time, now, output_tokens=50)
    assert min_limit <= statistics.median(limits) <= max_limit


@pytest.mark.parametrize("first_slow_call", [1, 7, 12, 18, 30])
def test_slow_replies_do_not_stop_the_limit_from_growing(clock, first_slow_call):
    async def generate_reply(request):
        is_slow = first_slow_call <= request.number < first_slow_call + 10
        await asyncio.sleep(2 if is_slow else 0.3)
        return "a"

    harness.run(VoteTableTask(["a"] * 600), backend=generate_reply)
    assert clock.now < 14  # at the initial limit of 4, the run takes 49 simulated seconds


def test_blocking_functions_run_in_parallel_up_to_the_limit():
    barrier = threading.Barrier(8, timeout=20)
    lock = threading.Lock()
    in_flight_counts = [0]

    def generate_reply(prompt):
        with lock:
            in_flight_counts.append(in_flight_counts[-1] + 1)
        barrier.wait()
        with lock:
            in_flight_counts.append(in_flight_counts[-1] - 1)
        return "a"

    summary = harness.run(
        VoteTableTask(["a"] * 24), backend=generate_reply, concurrency=8, retries=0
    )
    assert summary.accuracy == 1
    assert max(in_flight_counts) == 8


def test_judge_on_the_same_server_shares_the_limit(clock):
    async def generate_reply(prompt):
        await asyncio.sleep(1)
        return "VERDICT: PASS"

    rows = [{"q": str(index), "a": 4} for index in range(6)]
    task = write_task(rows, answer="judge", judge={"rubric": "?"})
    assert harness.run(task, backend=generate_reply, concurrency=1).calls == 12
    assert clock.now >= 12


class BatchingBackend:
    default_concurrency = 10
    default_timeout = 2000

    def __init__(self, base_url=None):
        self.base_url = base_url

    async def complete(self, request):
        await asyncio.sleep(1000)
        return "VERDICT: PASS"


@pytest.mark.parametrize(
    ("settings", "expected_rounds"),
    [({}, 4), ({"concurrency": 40}, 1), ({"base_url": ["one", "two"]}, 2)],
)
def test_backend_defaults_apply_unless_the_user_sets_a_value(clock, settings, expected_rounds):
    summary = harness.run(VoteTableTask(["a"] * 40), backend=BatchingBackend, **settings)
    assert summary.calls == 40
    assert clock.now // 1000 == expected_rounds


def test_judge_gets_the_default_timeout_and_the_user_overrides_it(clock):
    task = write_task(answer="judge", judge={"rubric": "?"})
    assert harness.run(task, backend=BatchingBackend, retries=0).accuracy == 1
    assert harness.run(task, backend=BatchingBackend, retries=0, timeout=600).samples.failed == 1
