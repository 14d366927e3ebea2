"""`--batch`, against a mock of both providers' batch APIs."""

import asyncio
import json
import os
import signal
import time
from datetime import UTC, datetime

import httpx
import pytest
import respx
from harness.backends.anthropic import Anthropic
from harness.backends.openai import OpenAI
from helpers import build_completion, build_message, to_jsonl, write_file, write_task

import harness

MODELS = {"openai": "gpt-4o", "anthropic": "claude-sonnet-4-6"}
LINE_ERRORS = {
    "too_long": {"type": "invalid_request_error", "message": "prompt is too long"},
    "filtered": {
        "type": "invalid_request_error",
        "message": "Output blocked by content filtering policy",
    },
    "invalid": {"type": "invalid_request_error", "message": "messages: text is empty"},
    "unknown": {"type": "new_error_type", "message": "this line can't be processed"},
    "server_error": {"type": "api_error", "message": "Internal server error"},
}
QUEUE_FULL = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
openai_only = pytest.mark.parametrize("provider", ["openai"], indirect=True)


class MockProvider:
    """A respx side effect for one provider's batch API.

    `get_outcome(batch_index, line_index)` returns "ok", "expired", "cancelled" or a key of
    `LINE_ERRORS`. A response from `on_create`, `on_list` or `on_poll` replaces the normal one.
    """

    def __init__(self, name):
        self.name = name
        self.command = (
            f"run task.yaml --backend {name} --model {MODELS[name]} --batch --out run.db --json"
        )
        self.batches = []
        self.uploaded_lines = None
        self.final_status = "completed"
        self.get_outcome = lambda batch_index, line_index: "ok"
        self.on_create = lambda: None
        self.on_list = lambda: None
        self.on_poll = lambda: None

    @property
    def batch_sizes(self):
        return [len(batch["requests"]) for batch in self.batches]

    def __call__(self, request):
        path = request.url.path.removeprefix("/v1").removeprefix("/messages")
        match request.method, *path.split("/")[1:]:
            case "POST", "files":
                lines = request.read().splitlines()
                self.uploaded_lines = [json.loads(line) for line in lines if line.startswith(b"{")]
                return httpx.Response(200, json={"id": "upload"})
            case "POST", "batches":
                self.batches.append({"requests": self.uploaded_lines} | json.loads(request.content))
                return self.on_create() or httpx.Response(200, json={"id": len(self.batches) - 1})
            case "GET", "batches":
                states = [self.build_state(index) for index in range(len(self.batches))]
                return self.on_list() or httpx.Response(200, json={"data": states})
            case "GET", "batches", batch_id:
                return self.on_poll() or httpx.Response(200, json=self.build_state(int(batch_id)))
            case "GET", _, batch_id, _:
                return httpx.Response(200, text=to_jsonl(reversed(self.build_lines(int(batch_id)))))

    def build_state(self, batch_index):
        batch = self.batches[batch_index]
        return {
            "id": str(batch_index),
            "status": self.final_status,
            "processing_status": "ended",
            "output_file_id": str(batch_index),
            "metadata": batch.get("metadata"),
            "request_counts": {"succeeded": len(batch["requests"])},
            "created_at": time.time()
            if self.name == "openai"
            else datetime.fromtimestamp(time.time(), UTC).isoformat(),
        }

    def build_lines(self, batch_index):
        build_line = build_openai_line if self.name == "openai" else build_anthropic_line
        return [
            {"custom_id": request["custom_id"]} | build_line(self.get_outcome(batch_index, index))
            for index, request in enumerate(self.batches[batch_index]["requests"])
        ]

    def set_first_outcomes(self, *outcomes):
        """Give the first batch's first lines these outcomes. All other lines succeed."""
        outcomes_by_line = {(0, index): outcome for index, outcome in enumerate(outcomes)}
        self.get_outcome = lambda *indices: outcomes_by_line.get(indices, "ok")


def build_openai_line(outcome):
    if outcome == "ok":
        return {"response": {"status_code": 200, "body": build_completion()}, "error": None}
    if outcome in ("expired", "cancelled"):
        return {"response": None, "error": {"code": f"batch_{outcome}", "message": "not executed"}}
    error = LINE_ERRORS[outcome]
    if outcome in ("unknown", "server_error"):
        return {"response": None, "error": {"code": error["type"], "message": error["message"]}}
    return {"response": {"status_code": 400, "body": {"error": error}}, "error": None}


def build_anthropic_line(outcome):
    if outcome == "ok":
        return {"result": {"type": "succeeded", "message": build_message()}}
    if outcome in ("expired", "cancelled"):
        return {"result": {"type": outcome.replace("cancelled", "canceled")}}
    error = {"type": "error", "error": LINE_ERRORS[outcome]}
    return {"result": {"type": "errored", "error": error}}


@pytest.fixture(params=list(MODELS))
def provider(request, monkeypatch, isolate_test, clock):
    write_task([{"q": f"question {index}", "a": 4} for index in range(3)])
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", "key-0123456789")
    provider = MockProvider(request.param)
    with respx.mock:
        respx.route().side_effect = provider
        yield provider


def submit_and_collect(provider, keys):
    async def run_batch():
        backend = {"openai": OpenAI, "anthropic": Anthropic}[provider.name]("m")
        request = harness.Request(messages=[{"role": "user", "content": "2+2?"}])
        return await backend.collect(await backend.submit(dict.fromkeys(keys, request), "tag"))

    return asyncio.run(run_batch())


def write_judged_task(item_count):
    rows = [{"q": f"{index}?", "a": 4} for index in range(item_count)]
    write_task(rows, answer="judge", judge={"rubric": "Ok?"})
    write_file("judge.py", "def judge(prompt): return 'VERDICT: PASS'")


def test_failed_lines_are_classified_and_not_billed(provider):
    expected_types = {
        "expired": harness.Transient,
        "server_error": harness.Transient,
        "too_long": harness.ContextExceeded,
        "filtered": harness.Refused,
        "invalid": harness.Rejected,
        "unknown": harness.Rejected,
    }
    provider.set_first_outcomes(*expected_types)
    results = submit_and_collect(provider, expected_types)
    assert {key: type(error) for key, error in results.items()} == expected_types
    assert all(error.usage == harness.Usage() for error in results.values())


def test_cancelled_batch_keeps_its_finished_lines(provider):
    provider.final_status = "cancelled"
    provider.set_first_outcomes("ok", "cancelled")
    results = submit_and_collect(provider, ["finished", "unfinished"])
    assert results["finished"].text == "4"
    assert type(results["unfinished"]) is harness.Fatal
    assert type(results[""]) is harness.Fatal


@openai_only
def test_full_queue_at_creation_is_a_rate_limit(provider):
    provider.on_create = lambda: httpx.Response(400, json={"error": QUEUE_FULL})
    with pytest.raises(harness.RateLimited):
        submit_and_collect(provider, ["key"])


def test_batch_costs_half_the_list_price(cli, provider):
    summary = cli(f"{provider.command} -n 2").json
    call_price = {"openai": 10 * 2.5 + 5 * 10, "anthropic": 10 * 3 + 5 * 15}[provider.name] / 1e6
    assert summary["correct"] == 3
    assert provider.batch_sizes == [6]
    assert summary["cost_usd"] == pytest.approx(6 * call_price / 2)


@pytest.mark.parametrize("permanent_error", ["too_long", "filtered", "unknown"])
def test_expired_line_is_resubmitted_and_a_permanent_error_is_not(cli, provider, permanent_error):
    provider.set_first_outcomes("expired", permanent_error)
    summary = cli(provider.command).json
    assert provider.batch_sizes == [3, 1]
    assert summary["samples"]["voted"] == 2
    assert summary["samples"]["failed" if permanent_error == "unknown" else "refused"] == 1


def test_cancelled_batch_is_resubmitted_only_by_resume(cli, provider):
    provider.final_status = "cancelled"
    provider.set_first_outcomes("ok", "cancelled", "cancelled")
    assert "was cancelled" in cli(provider.command).err
    assert provider.batch_sizes == [3]
    provider.final_status = "completed"
    assert cli("resume run.db --json").json["correct"] == 3
    assert provider.batch_sizes == [3, 2]


def test_lines_that_always_expire_end_the_run(cli, provider):
    provider.get_outcome = lambda batch_index, line_index: "expired"
    assert cli(f"{provider.command} --retries 1").code == 3
    assert provider.batch_sizes == [3, 3]


def test_resume_collects_an_open_batch(cli, provider):
    def send_interrupt():
        os.kill(os.getpid(), signal.SIGINT)
        state = {"status": "in_progress", "processing_status": "in_progress"}
        return httpx.Response(200, json=state)

    provider.on_poll = send_interrupt
    assert cli(provider.command).code == 130
    provider.on_poll = lambda: None
    summary = cli("resume run.db --json").json
    assert summary["correct"] == 3
    assert summary["calls"] == 3
    assert provider.batch_sizes == [3]


def test_batch_whose_id_was_lost_is_found_and_not_resubmitted(cli, provider):
    empty_listings = iter([httpx.Response(200, json={"data": []})])
    provider.on_list = lambda: next(empty_listings, None)
    provider.on_create = lambda: httpx.Response(504)
    assert cli(provider.command).json["correct"] == 3
    assert provider.batch_sizes == [3]


def test_early_stopping_and_budgets_apply(cli, provider):
    assert cli(f"{provider.command} -n 5 --stop decided --max-calls 7").code == 3
    assert cli("resume run.db --max-calls 9 --json").json["complete"]
    assert provider.batch_sizes == [7, 2]


@pytest.mark.parametrize(("status", "expected_code"), [(400, 2), (429, 3)])
def test_rejected_submission_is_free_and_resumable(cli, provider, status, expected_code):
    provider.on_create = lambda: httpx.Response(status, json={"error": {"message": "not now"}})
    result = cli(f"{provider.command} --retries 1 --max-calls 3")
    assert result.code == expected_code
    assert "not now" in result.err
    provider.on_create = lambda: None
    summary = cli("resume run.db --json").json
    assert summary["correct"] == 3
    assert summary["calls"] == 3


def test_judge_calls_and_batch_lines_share_the_budget(cli, provider):
    write_judged_task(item_count=4)
    provider.set_first_outcomes("expired", "expired")
    summary = cli(f"{provider.command} --judge-backend judge.py:judge --max-calls 7").json
    assert summary["calls"] <= 7


def test_budget_is_reserved_for_judging_a_batch(cli, provider):
    write_judged_task(item_count=20)
    summary = cli(f"{provider.command} --judge-backend judge.py:judge --max-calls 20").json
    assert summary["items_done"] >= 9
    assert summary["calls"] <= 20


@openai_only
def test_batch_too_large_for_the_queue_is_split(cli, provider):
    def fail_large_batch():
        if provider.batch_sizes[-1] <= 3:
            return None
        return httpx.Response(200, json={"status": "failed", "errors": {"data": [QUEUE_FULL]}})

    provider.on_poll = fail_large_batch
    summary = cli(f"{provider.command} -n 2").json
    assert summary["correct"] == 3
    assert summary["calls"] == 6
    assert provider.batch_sizes == [6, 3, 3]


@openai_only
@pytest.mark.parametrize("hook_name", ["on_create", "on_poll"])
def test_queue_filled_by_other_batches_is_waited_for(cli, provider, clock, hook_name):
    responses = {
        "on_create": httpx.Response(400, json={"error": QUEUE_FULL}),
        "on_poll": httpx.Response(200, json={"status": "failed", "errors": {"data": [QUEUE_FULL]}}),
    }
    setattr(provider, hook_name, lambda: responses[hook_name] if clock.now < 3600 else None)
    summary = cli(f"{provider.command} -n 2").json
    assert summary["correct"] == 3
    assert summary["calls"] == 6
    assert provider.batch_sizes[-1] == 6


@pytest.mark.parametrize(("age_in_days", "expected_sizes"), [(28, [3]), (30, [3, 3])])
@pytest.mark.parametrize("provider", ["anthropic"], indirect=True)
def test_batch_past_its_retention_is_resubmitted(cli, provider, clock, age_in_days, expected_sizes):
    provider.on_poll = lambda: httpx.Response(500)
    assert cli(provider.command).code == 3
    provider.on_poll = lambda: None
    clock.now += age_in_days * 24 * 3600
    assert cli("resume run.db --json").json["correct"] == 3
    assert provider.batch_sizes == expected_sizes
