import asyncio
from types import SimpleNamespace

import pytest
from helpers import VoteTableTask, read_answers

import harness
from harness.client.replicas import ReplicaPool


def test_unreachable_replica_loses_no_sample_and_is_used_again(clock):
    task = VoteTableTask(["abc"] * 100)
    serving_urls = []

    async def generate_reply(request, base_url):
        await asyncio.sleep(0.1)
        if base_url == "two" and 30 < len(serving_urls) < 90:
            raise harness.Unreachable("connection refused", harness.Usage())
        serving_urls.append(base_url)
        return task.reply(request)

    summary = harness.run(
        task, backend=generate_reply, base_url=["one", "two"], n=3, retries=0, concurrency=4
    )
    assert read_answers(summary.run) == read_answers(task.run().run)
    assert set(serving_urls[:30]) == {"one", "two"}
    assert set(serving_urls[-30:]) == {"one", "two"}


def test_rate_limited_replica_does_not_slow_the_others(clock):
    async def generate_reply(prompt, base_url):
        if base_url == "limited":
            raise harness.RateLimited("rate limit exceeded", harness.Usage())
        return "a"

    task = VoteTableTask(["a"] * 100)
    summary = harness.run(task, backend=generate_reply, base_url=["limited", "free"], retries=0)
    assert summary.accuracy == 1
    assert summary.rate_limited < 10


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [({"sends_credentials": False}, False), ({"sends_credentials": True}, True), ({}, True)],
)
def test_pool_sends_credentials_if_any_replica_may(attributes, expected):
    pool = ReplicaPool([SimpleNamespace(sends_credentials=False), SimpleNamespace(**attributes)])
    assert pool.sends_credentials is expected
