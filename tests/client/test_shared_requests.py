"""`--choices-per-request`, cache warming, and limits that concurrent runs share."""

import asyncio
from collections import Counter

import pytest
from helpers import VoteTableTask, write_task

import harness
from harness.backend import Capability
from harness.client.endpoints import BackendPool
from harness.client.shared_limits import SharedLimits
from harness.client.token_estimates import compute_max_input_tokens, estimate_input_tokens
from harness.runs.job import RunJob
from harness.runs.setup import RunSetup
from harness.runs.start import create_run
from harness.settings import Settings
from harness.testing import ScriptedBackend


class ChoicesBackend:
    """Returns up to `max_count` completions, and rejects more than `max_accepted_count`."""

    capabilities = frozenset({Capability.MULTIPLE_CHOICES})

    def __init__(self, max_count=128, max_accepted_count=128):
        self.max_count = max_count
        self.max_accepted_count = max_accepted_count
        self.completion_counts = []
        self.totals = Counter()

    async def complete(self, request):
        self.completion_counts.append(request.completion_count)
        if request.completion_count > self.max_accepted_count:
            raise harness.Rejected("invalid request", harness.Usage())
        await asyncio.sleep(1 + request.number % 3)
        count = min(request.completion_count, self.max_count)
        usage = harness.Usage(input=50, output=7 * count + 1)
        self.totals.update(input=usage.input, output=usage.output)
        others = [harness.Reply(text="so " * index + "4") for index in range(1, count)]
        return harness.Reply(text="4", usage=usage, other_completions=others)


@pytest.fixture
def task(clock):
    return write_task([{"q": f"question {index}", "a": 4} for index in range(12)])


@pytest.mark.parametrize(
    ("options", "expected_counts"),
    [
        ({}, {4: 24, 1: 12}),
        ({"max_count": 3}, {4: 24, 1: 36}),
        ({"max_accepted_count": 1}, {4: 24, 1: 108}),
    ],
)
def test_samples_share_requests_and_totals_equal_the_servers(task, options, expected_counts):
    backend = ChoicesBackend(**options)
    summary = harness.run(task, backend=backend, n=9, choices_per_request=4, price=[1, 10])
    assert Counter(backend.completion_counts) == expected_counts
    assert summary.samples.voted == 108
    assert summary.tokens.input == backend.totals["input"]
    assert summary.tokens.output == backend.totals["output"]
    expected_cost = (backend.totals["input"] + 10 * backend.totals["output"]) / 1e6
    assert summary.cost_usd == pytest.approx(expected_cost)


def test_budget_and_resume_count_requests(task):
    backend = ChoicesBackend()
    summary = harness.run(task, backend=backend, n=4, choices_per_request=4, max_calls=5)
    assert summary.items_done == 5
    assert harness.resume(summary.run, backend=backend, max_calls=12).complete
    assert backend.completion_counts == [4] * 12
    assert harness.rescore(summary.run).accuracy == 1


def test_reservation_covers_every_completion(task):
    backend = ChoicesBackend()
    options = {"n": 8, "choices_per_request": 8, "max_tokens": 100, "max_tokens_total": 800}
    assert harness.run(task, backend=backend, **options).stop_flag == "--max-tokens-total"
    assert not backend.completion_counts


def test_early_stopping_requests_only_the_needed_samples(task):
    backend = ChoicesBackend()
    harness.run(task, backend=backend, n=9, choices_per_request=9, stop="decided")
    assert backend.completion_counts == [5] * 12


def test_backend_without_the_capability_is_an_input_error():
    with pytest.raises(harness.InputError, match="multiple_choices"):
        harness.run("tariff", n=3, choices_per_request=3)


def test_first_sample_warms_the_cache_without_idle_slots(clock):
    class CachingBackend:
        warms_cache_first = True

        async def complete(self, request):
            if request.item not in cached_items:
                cache_writes.append(request.item)
            await asyncio.sleep(1)
            cached_items.add(request.item)
            return "a"

    cached_items = set()
    cache_writes = []
    harness.run(VoteTableTask(["a"] * 16), backend=CachingBackend(), n=5, concurrency=8)
    assert len(cache_writes) == 16
    assert clock.now < 12  # 80 calls in 8 slots take at least 10 simulated seconds


def test_first_step_of_a_tool_loop_is_marked_as_repeated():
    def get_time() -> str:
        return "noon"

    task = {"data": [{"a": 4}], "prompt": "Sum?", "gold": "{{ a }}", "answer": "number"}
    model = ScriptedBackend(lambda request: "4")
    harness.run(task | {"tools": [get_time]}, backend=model, n=2)
    assert [request.repeated for request in model.requests] == [True, True]


def test_concurrent_runs_share_limits_and_stop_separately(clock, tmp_path):
    async def generate_reply(prompt, model):
        if model == "unknown":
            raise harness.Fatal("unknown model", harness.Usage())
        await asyncio.sleep(1)
        return harness.Reply(text="a", usage=harness.Usage(input=1, output=1))

    async def execute_run(setup, limits):
        with create_run(setup, tmp_path / f"{setup.settings.model_endpoint.model}.db") as run:
            job = RunJob(setup, run, limits, show_progress=False)
            await job.execute()
            return job.cancellation.reason

    async def execute_runs():
        setups = []
        for model in ("unknown", "small", "large"):
            settings = Settings.from_keywords(keywords | {"model": model})
            setups.append(RunSetup(settings).load_endpoints(BackendPool()))
        limits = SharedLimits(settings)
        return await asyncio.gather(*(execute_run(setup, limits) for setup in setups))

    # The budget covers the reservations of only one call at a time.
    keywords = {
        "task": VoteTableTask(["a"] * 10),
        "backend": generate_reply,
        "max_tokens": 1000,
        "max_tokens_total": 2000,
    }
    reasons = asyncio.run(execute_runs(), loop_factory=asyncio.new_event_loop)
    assert reasons == ["fatal", None, None]
    assert clock.now >= 20


LONG_TEXT = "x" * 4000
USER_MESSAGE = {"role": "user", "content": "question"}
TOOL_CALL = {"id": "1", "name": "search", "arguments": {"query": LONG_TEXT}}


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [{"role": "user", "content": [{"type": "image", "url": "https://a.test"}]}]},
        {"messages": [{"role": "assistant", "content": "", "tool_calls": [TOOL_CALL]}]},
        {"tools": [{"name": "search", "description": LONG_TEXT, "parameters": {}}]},
        {"output_schema": {"description": LONG_TEXT}},
    ],
)
def test_token_estimates_cover_more_than_text(fields):
    request = harness.Request(**{"messages": [USER_MESSAGE]} | fields)
    assert estimate_input_tokens(request) >= 1000
    assert compute_max_input_tokens(request) >= 4000
