"""The `anthropic` backend, through the command line."""

import json

import httpx
import pytest
import respx
from helpers import build_message, write_task

RUN = "run task.yaml --backend anthropic --model claude-sonnet-4-6 --json"
KEY = "sk-ant-0123456789"
CACHE_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


@pytest.fixture(autouse=True)
def route(monkeypatch, no_backoff, isolate_test):
    write_task()
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with respx.mock:
        yield respx.post("https://api.anthropic.com/v1/messages").respond(json=build_message())


def test_request_headers_and_body(cli, route):
    assert cli(f"{RUN} -n 2 --system Brief").json["correct"] == 1
    request = route.calls.last.request
    assert request.headers["x-api-key"] == KEY
    assert request.headers["anthropic-version"] == "2023-06-01"
    user_block = {"type": "text", "text": "2+2?", **CACHE_BREAKPOINT}
    assert json.loads(request.content) == {
        "model": "claude-sonnet-4-6",
        "max_tokens": 4096,
        "system": [{"type": "text", "text": "Brief", **CACHE_BREAKPOINT}],
        "messages": [{"role": "user", "content": [user_block]}],
    }


def test_prompt_sent_once_is_not_cached(cli, route):
    cli(RUN)
    assert b"cache_control" not in route.calls.last.request.content


def test_extra_body_is_merged_into_nested_objects(cli, route):
    cli(f"{RUN} --reasoning-effort low --extra-body", '{"output_config": {"format": {"a": 1}}}')
    body = json.loads(route.calls.last.request.content)
    assert body["output_config"] == {"effort": "low", "format": {"a": 1}}


def test_cached_tokens_are_added_to_the_input_and_priced(cli, route):
    usage = {"cache_read_input_tokens": 600, "cache_creation_input_tokens": 200}
    route.respond(json=build_message(input_tokens=200, output_tokens=100, **usage))
    summary = cli(RUN).json
    assert summary["tokens"]["input"] == 1000
    assert summary["cached_tokens"] == 600
    assert summary["cost_usd"] == pytest.approx(0.00303)


@pytest.mark.parametrize("price_flag", ["", "--price 3,15"])
def test_refusal_before_any_output_costs_nothing(cli, route, price_flag):
    refusal = build_message(stop="refusal", output_tokens=0) | {"content": []}
    route.side_effect = [httpx.Response(200, json=body) for body in (refusal, build_message())]
    summary = cli(f"{RUN} -n 2 {price_flag}").json
    assert summary["samples"]["refused"] == 1
    assert summary["cost_usd"] == pytest.approx((10 * 3 + 5 * 15) / 1e6)
