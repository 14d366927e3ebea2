"""Retries, outages and failures of single items. Durations are in simulated seconds."""

import asyncio
import random
from collections import Counter
from pathlib import Path

import httpx
import pytest
import respx
from helpers import VoteTableTask, build_completion, write_task
from paid_calls import run_with_faults
from server import FAULTS

import harness

RUN_COMMAND = (
    "run task.yaml --backend openai --model m --base-url http://a.test --out run.db --json"
)


class FaultyBackend:
    """Raises what `get_error(request)` returns, and otherwise answers correctly."""

    def __init__(self, get_error):
        self.get_error = get_error
        self.call_counts = Counter()

    async def complete(self, request):
        self.call_counts[request.item] += 1
        if error := self.get_error(request):
            await asyncio.sleep(0.01)
            raise error
        await asyncio.sleep(0.5)
        return "a"

    def run_items(self, item_count, **settings):
        return harness.run(VoteTableTask(["a"] * item_count), backend=self, **settings)


def write_questions(item_count):
    write_task([{"q": f"question {index}?", "a": 4} for index in range(item_count)])


@pytest.mark.parametrize("transport", ["httpx", "aiohttp"])
def test_faults_change_neither_votes_nor_usage_totals(tmp_path, no_backoff, transport):
    settings = {"timeout": 1.5, "concurrency": 32, "transport": transport}
    clean = run_with_faults(tmp_path, 40, 0, **settings)
    votes, summary, counters = run_with_faults(tmp_path, 40, 0.2, [*FAULTS, "429"], **settings)
    assert votes == clean.votes
    assert counters["faults"] > 10
    assert summary.calls == counters["calls"]
    assert summary.rate_limited == counters["rate_limited"]
    assert summary.tokens.input == counters["input"]
    assert summary.tokens.output == counters["output"]
    assert "at least" in str(summary)


@pytest.mark.parametrize("error_type", [harness.Unreachable, harness.Transient])
def test_backend_that_never_answers_stops_the_run_after_8_seconds(clock, error_type):
    summary = FaultyBackend(lambda request: error_type("no route")).run_items(500)
    assert summary.stopped == "the backend keeps failing: no route"
    assert 8 <= clock.now < 9


@pytest.mark.parametrize("error_type", [harness.Transient, harness.RateLimited])
def test_outage_stops_the_run_after_75_seconds_without_failed_samples(clock, error_type):
    summary = FaultyBackend(lambda request: clock.now > 2 and error_type("down")).run_items(500)
    assert summary.stopped == "the backend keeps failing: down"
    assert summary.samples.failed == 0
    assert 77 <= clock.now < 90


@respx.mock
@pytest.mark.parametrize(
    ("status", "start_time", "duration", "flags"),
    [
        (529, 0.1, 25, ""),
        (529, 0, 25, ""),
        (529, 0.1, 25, "--limit 1 -n 60"),
        (502, 0.1, 60, ""),
        (429, 0, 58, ""),
    ],
)
def test_temporary_errors_fail_no_sample(cli, clock, status, start_time, duration, flags):
    def respond(request):
        if start_time <= clock.now < start_time + duration:
            return httpx.Response(status, json={"error": {"message": "not now"}})
        return httpx.Response(200, json=build_completion())

    write_questions(60)
    respx.post().side_effect = respond
    assert cli(f"{RUN_COMMAND} {flags}").json["samples"]["voted"] == 60
    assert duration < clock.now < duration + 20


@respx.mock
def test_rate_limits_use_no_retries(cli, clock):
    write_task()
    reply = httpx.Response(200, json=build_completion())
    rejection = httpx.Response(429, headers={"retry-after-ms": "5"})
    respx.post().side_effect = [reply, *[rejection] * 4, reply]
    assert cli(f"{RUN_COMMAND} -n 2 --concurrency 1 --retries 1").json["samples"]["voted"] == 2


def test_rate_limited_sample_is_dropped_without_retries(clock):
    backend = FaultyBackend(lambda request: request.sample and harness.RateLimited("wait"))
    summary = backend.run_items(1, n=2, retries=0)
    assert summary.complete
    assert summary.samples.dropped == 1


def test_retry_after_is_respected(clock):
    error = harness.RateLimited("wait", limits=harness.Limits(retry_after=120))
    backend = FaultyBackend(lambda request: request.number == 1 and error)
    assert backend.run_items(1).complete
    assert clock.now >= 120


@respx.mock
@pytest.mark.parametrize("status", [403, 500, 503])
@pytest.mark.parametrize("failing_count", [1, 4])
def test_failing_items_are_not_an_outage_even_on_resume(cli, clock, status, failing_count):
    def respond(request):
        if any(f"question {index}?".encode() in request.content for index in range(failing_count)):
            return httpx.Response(status, text="<html>error</html>")
        return httpx.Response(200, json=build_completion())

    write_questions(20)
    respx.post().side_effect = respond
    for command in (f"{RUN_COMMAND} -n 2", "resume run.db --json"):
        summary = cli(command).json
        assert summary["samples"]["failed"] == 2 * failing_count
        assert "--max-missing" in summary["stopped"]
    assert cli("resume run.db --json --max-missing 0.2").json["accuracy"] == 1


@pytest.mark.parametrize(
    ("error_type", "should_retry", "expected_calls", "expected_status"),
    [
        (harness.Rejected, True, 3, "refused"),
        (harness.Rejected, False, 1, "refused"),
        (harness.ContextExceeded, True, 1, "refused"),
        (harness.Refused, True, 1, "refused"),
        (harness.Blocked, True, 1, "failed"),
        (harness.Transient, True, 9, "failed"),
        (harness.Transient, False, 1, "failed"),
        (ValueError, True, 9, "failed"),
    ],
)
def test_error_type_decides_retries_and_status(
    clock, error_type, should_retry, expected_calls, expected_status
):
    error = error_type("cause")
    error.should_retry = should_retry
    backend = FaultyBackend(lambda request: int(request.item) % 3 == 0 and error)
    summary = backend.run_items(30)
    assert backend.call_counts["0"] == expected_calls
    assert getattr(summary.samples, expected_status) == 10
    assert summary.samples.voted == 20


def test_single_rejection_is_retried_and_not_scored(clock):
    backend = FaultyBackend(lambda request: request.number % 4 == 1 and harness.Rejected("400"))
    assert backend.run_items(20, concurrency=1).accuracy == 1


@pytest.mark.parametrize(
    ("error_type", "expected_message"),
    [
        (harness.Blocked, "blocked 25 consecutive items: cause"),
        (harness.ContextExceeded, "refused 25 consecutive items: cause"),
        (harness.Rejected, "refused 5 consecutive items: cause"),
    ],
)
def test_error_on_every_item_stops_the_run(clock, error_type, expected_message):
    backend = FaultyBackend(lambda request: error_type("cause"))
    with pytest.raises(harness.InputError, match=expected_message):
        backend.run_items(500)
    assert len(backend.call_counts) < 50


def test_backend_bug_stops_the_run_with_a_redacted_traceback(clock):
    prompts = []

    async def generate_reply(prompt, api_key):
        prompts.append(prompt)
        return {}[api_key]

    options = {"api_key": "key-" + "0123456789"}
    with pytest.raises(harness.InputError) as raised:
        harness.run(VoteTableTask(["a"] * 30), backend=generate_reply, options=options)
    assert "in generate_reply\n    return {}[api_key]" in str(raised.value)
    assert "KeyError: '(hidden)'" in str(raised.value)
    assert len(prompts) <= 20


def test_exception_on_each_first_attempt_is_retried(clock):
    backend = FaultyBackend(lambda request: backend.call_counts[request.item] == 1 and KeyError())
    assert backend.run_items(30).accuracy == 1


@pytest.mark.parametrize("seed", range(5))
def test_occasional_exception_is_retried(clock, seed):
    generator = random.Random(seed)
    backend = FaultyBackend(lambda request: generator.random() < 0.4 and RuntimeError("flaky"))
    assert backend.run_items(30).accuracy == 1


def test_failed_sample_of_one_model_does_not_end_a_sweep():
    def generate_reply(prompt, model):
        return {"good": "a"}[model]

    sweep = harness.sweep(
        VoteTableTask(["a"]), backend=generate_reply, models=["bad", "good"], retries=0
    )
    assert [run.accuracy for run in sweep.runs] == [None, 1]


def test_credentials_in_replies_and_errors_are_not_stored(clock, monkeypatch):
    secret = "key-0123456789-abcdefghij"
    monkeypatch.setenv("SERVICE_API_KEY", secret)

    async def generate_reply(request):
        if request.number == 1:
            raise ValueError("x" * 280 + secret)  # the message is truncated inside the secret
        return harness.Reply(text=secret, reasoning=secret, metadata={"sources": [{"url": secret}]})

    summary = harness.run(VoteTableTask(["a"]), backend=generate_reply)
    assert summary.calls == 2
    assert secret[:12].encode() not in Path(summary.run).read_bytes()


def test_repeated_prompt_in_one_sample_gets_a_new_seed():
    class RepeatingTask(VoteTableTask):
        async def solve(self, item, ask):
            return [await ask(item.prompt) for _ in range(3)][-1]

    seeds = []

    async def generate_reply(prompt, seed):
        seeds.append(seed)
        return "a"

    harness.run(RepeatingTask(["a"]), backend=generate_reply, n=2, seed=5)
    assert len(set(seeds)) == 6
    assert sorted(seeds)[:2] == [5, 6]
