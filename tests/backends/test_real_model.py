"""Against llama.cpp, which `.ci/run` starts. The model is weak, so no score is asserted."""

import asyncio
import json
import os
import re
from collections import Counter
from contextlib import aclosing

import httpx
import pytest
from helpers import write_task

import harness
from harness.plugins import load_plugin

pytestmark = pytest.mark.integration

BACKENDS = ["openai", "openai-responses", "anthropic"]


@pytest.fixture
def url():
    return os.environ.get("LOCAL_MODEL_URL") or pytest.skip("LOCAL_MODEL_URL is not set")


def build_flags(url, backend="openai"):
    return f"--backend {backend} --model smollm2 --base-url {url}/v1 --api-key-env LOCAL_MODEL_KEY"


def get_reply(url, backend_name, request, stream=False):
    backend_type = load_plugin("backend", backend_name)
    backend = backend_type("smollm2", f"{url}/v1", "LOCAL_MODEL_KEY", stream=stream)

    async def complete_and_close():
        async with aclosing(backend):
            return await backend.complete(request)

    return asyncio.run(complete_and_close())


def fetch_server_usage(url):
    """Return the server's totals of uncached input tokens and of output tokens."""
    headers = {"authorization": f"Bearer {os.environ['LOCAL_MODEL_KEY']}"}
    metrics = httpx.get(f"{url}/metrics", headers=headers).text
    values = dict(re.findall(r"^llamacpp:(\w+) (\S+)", metrics, re.MULTILINE))
    return Counter(
        uncached_input=float(values["prompt_tokens_total"]),
        output=float(values["tokens_predicted_total"]),
    )


@pytest.mark.parametrize("stream_flag", ["", "--stream"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_recorded_usage_equals_the_server_metrics(cli, url, backend, stream_flag):
    write_task([{"q": "What is 2 + 2? Reply with only the number.", "a": 4}])
    initial_usage = fetch_server_usage(url)
    flags = build_flags(url, backend)
    summary = cli(f"run task.yaml {flags} --limit 1 -n 2 --max-tokens 8 {stream_flag} --json").json
    server_usage = fetch_server_usage(url) - initial_usage
    assert summary["complete"]
    assert summary["calls"] == 2
    assert summary["calls_without_usage"] == 0
    assert summary["tokens"]["input"] - summary["cached_tokens"] == server_usage["uncached_input"]
    assert summary["tokens"]["output"] == server_usage["output"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_streamed_reply_equals_the_plain_reply(url, backend):
    request = harness.Request(
        messages=[{"role": "user", "content": "Hi"}], max_tokens=4, temperature=0
    )
    plain_reply = get_reply(url, backend, request, stream=False)
    streamed_reply = get_reply(url, backend, request, stream=True)
    assert plain_reply.text
    assert streamed_reply.text == plain_reply.text
    assert streamed_reply.usage.output == plain_reply.usage.output
    assert streamed_reply.first_token_seconds is not None


def test_structured_output_follows_the_schema(url):
    properties = {"color": {"enum": ["xanthic", "cerulean"]}}
    schema = {
        "type": "object",
        "properties": properties,
        "required": ["color"],
        "additionalProperties": False,
    }
    messages = [{"role": "user", "content": "Name a color."}]
    request = harness.Request(messages=messages, output_schema=schema, max_tokens=32, temperature=0)
    assert (
        json.loads(get_reply(url, "openai", request).text)["color"] in properties["color"]["enum"]
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("backend", BACKENDS)
def test_tool_loop(url, backend, stream):
    """The server must use chat_template.jinja, because the model's own template ignores tools."""
    cities = []

    def get_weather(city: str) -> str:
        """Weather"""
        cities.append(city)
        return "sunny"

    class WeatherTask(harness.Task):
        def items(self):
            return [harness.Item("0", "Call get_weather for Paris.")]

        async def sample(self, item, ask):
            reply = await harness.run_agent(ask, item.prompt, [get_weather], max_steps=2)
            return harness.Outcome(reply.text, 1.0)

    summary = harness.run(
        WeatherTask(),
        backend=backend,
        model="smollm2",
        base_url=f"{url}/v1",
        api_key_env="LOCAL_MODEL_KEY",
        stream=stream,
        temperature=0,
        max_tokens=36,
    )
    assert cities == ["Paris"]
    assert summary.complete
    assert summary.calls == 2
    assert summary.calls_without_usage == 0


def test_notes_task(cli, url):
    summary = cli(f"run notes {build_flags(url)} -p shots=2 --limit 2 --max-tokens 8 --json").json
    assert summary["complete"]
    assert sum(summary["samples"].values()) == 2
    confusion_rows = summary["classification"]["confusion"].values()
    assert sum(sum(row.values()) for row in confusion_rows) == 2


def test_context_overflow_names_the_cause(cli, url):
    cli(f"run notes {build_flags(url)} -p shots=200 --limit 2").assert_input_error("context size")


def test_missing_key_names_the_flag(cli, url):
    result = cli(f"run tariff --backend openai --model smollm2 --base-url {url}/v1")
    result.assert_input_error("Invalid API Key", "--api-key-env")
