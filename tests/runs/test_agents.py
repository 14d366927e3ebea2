import asyncio
import base64
import random
import threading
from pathlib import Path

import pytest
from pydantic import BaseModel

import harness
from harness.testing import ScriptedBackend
from harness.tools import MAX_TOOL_OUTPUT_LENGTH


class CapableBackend(ScriptedBackend):
    capabilities = frozenset(harness.Capability)


class AgentTask(harness.Task):
    required_capabilities = ("tools",)

    def __init__(self, *tools, max_steps=10, scorers=None):
        self.tools = tools
        self.max_steps = max_steps
        self.scorers = scorers or {}

    def items(self):
        return [harness.Item("0", "Work it out.", "done")]

    async def solve(self, item, ask):
        reply = await harness.run_agent(ask, item.prompt, self.tools, max_steps=self.max_steps)
        return reply.text

    def get_scorers(self):
        return self.scorers


class Counter:
    def __init__(self):
        self.total = 0

    def increase(self, amount: int) -> int:
        """Add to the total."""
        self.total += amount
        return self.total


def build_tool_reply(*calls, **fields):
    tool_calls = [
        {"id": f"call-{index}", "name": name, "arguments": arguments}
        for index, (name, arguments) in enumerate(calls)
    ]
    return harness.Reply(text="", tool_calls=tool_calls, **fields)


def get_tool_outputs(request):
    return [message["content"] for message in request.messages if message["role"] == "tool"]


def test_results_and_provider_data_go_back_to_the_model_and_are_not_computed_again():
    arguments_seen = []

    def add(first: int, second: int = 1) -> int:
        """Add two numbers."""
        arguments_seen.append((first, second))
        return first + second

    step = build_tool_reply(("add", {"first": "2"}), provider_data={"signature": "abc"})
    failing = CapableBackend([step, harness.Transient("down")])
    summary = harness.run(AgentTask(add), backend=failing, retries=0)
    backend = CapableBackend(["done"])

    assert harness.resume(summary, task=AgentTask(add), backend=backend).accuracy == 1
    assert harness.rescore(summary, task=AgentTask(add), backend=backend).accuracy == 1
    assert arguments_seen == [(2, 1)]
    (request,) = backend.requests
    assert request.tools[0]["description"] == "Add two numbers."
    assert request.tools[0]["parameters"]["required"] == ["first"]
    assert request.messages[1]["provider_data"] == {"signature": "abc"}
    assert get_tool_outputs(request) == ["3"]


def test_every_failure_of_a_tool_goes_back_to_the_model():
    def divide(divisor: int) -> float:
        return 1 / divisor

    def dump() -> str:
        return "x" * 10**6

    spec = {"name": "wait", "description": "", "parameters": {"type": "object"}}
    slow_tool = harness.Tool(spec, lambda arguments: asyncio.sleep(60), timeout=0.01)
    calls = [
        ("divide", {"divisor": 0}),
        ("divide", {"d": 1}),
        ("nope", {}),
        ("wait", {}),
        ("divide", {}),
        ("dump", {}),
    ]
    step = build_tool_reply(*calls)
    step.tool_calls[4]["parse_error"] = "unterminated string"
    backend = CapableBackend([step, "done"])

    assert harness.run(AgentTask(divide, dump, slow_tool), backend=backend).accuracy == 1
    outputs = get_tool_outputs(backend.requests[1])
    causes = [
        "ZeroDivisionError",
        "divisor",
        "unknown tool",
        "timed out",
        "unterminated",
        "truncated",
    ]
    for output, cause in zip(outputs, causes, strict=True):
        assert cause in output
    assert len(outputs[-1]) < MAX_TOOL_OUTPUT_LENGTH + 100


def test_parallel_blocking_tools_run_concurrently():
    barrier = threading.Barrier(2, timeout=10)

    def synchronize() -> str:
        barrier.wait()
        return "ok"

    backend = CapableBackend([build_tool_reply(("synchronize", {}), ("synchronize", {})), "done"])
    harness.run(AgentTask(synchronize), backend=backend)
    assert get_tool_outputs(backend.requests[1]) == ["ok", "ok"]


def test_a_sample_that_reaches_the_step_limit_casts_no_vote():
    backend = CapableBackend(lambda request: build_tool_reply(("increase", {"amount": 1})))
    summary = harness.run(AgentTask(Counter, max_steps=3), backend=backend)
    assert summary.calls == 3
    assert summary.samples.step_limit == 1
    assert summary.accuracy == 0


def test_each_sample_has_its_own_environment_which_replay_rebuilds():
    totals = []

    async def read_total(context):
        totals.append(context.environment.total)
        return harness.Score(value=1)

    def build_step_reply(request):
        calls = [("increase", {"amount": request.sample + 1})] * 2
        return "done" if request.step else build_tool_reply(*calls)

    backend = CapableBackend(build_step_reply)
    summary = harness.run(AgentTask(Counter), backend=backend, n=2)
    harness.rescore(
        summary, task=AgentTask(Counter, scorers={"total": read_total}), backend=backend
    )
    assert totals == [2, 4]
    assert len(backend.requests) == 4


def test_a_long_sample_takes_about_the_size_of_its_text():
    generator = random.Random(0)

    def read_page() -> str:
        return generator.randbytes(1000).hex()

    backend = CapableBackend(
        lambda request: build_tool_reply(("read_page", {})) if request.step < 99 else "done"
    )
    summary = harness.run(AgentTask(read_page, max_steps=100), backend=backend)
    text_size = 99 * 2000
    assert summary.calls == 100
    assert Path(summary.run).stat().st_size < 1.75 * text_size


def test_a_missing_capability_is_refused_before_any_call(tmp_path):
    prompts = []
    with pytest.raises(harness.InputError, match=r"item 0 .*'tools'"):
        harness.run(AgentTask(Counter), backend=prompts.append, out="run.db")
    assert not prompts
    assert not (tmp_path / "run.db").exists()


def test_an_image_is_stored_once_and_sent_whole():
    image_url = (
        "data:image/png;base64," + base64.b64encode(random.Random(0).randbytes(150_000)).decode()
    )

    class ImageTask(harness.Task):
        def items(self):
            for index in range(5):
                parts = [{"type": "text", "text": str(index)}, {"type": "image", "url": image_url}]
                yield harness.Item(str(index), [{"role": "user", "content": parts}], "a")

        async def solve(self, item, ask):
            reply = await ask.generate_reply(item.prompt)
            return await ask(
                [*item.prompt, reply.to_message(), {"role": "user", "content": "Sure?"}]
            )

    backend = CapableBackend(lambda request: "a")
    summary = harness.run(ImageTask(), backend=backend, n=2)

    assert {harness.list_images(request.messages)[0]["url"] for request in backend.requests} == {
        image_url
    }
    assert Path(summary.run).stat().st_size < 1.5 * len(image_url)
    assert harness.resume(summary, task=ImageTask(), backend=backend).calls == 20
    assert harness.run(ImageTask(), backend=backend, n=2, reuse=summary).reused.calls == 20
    with pytest.raises(harness.InputError, match="images"):
        harness.run(ImageTask(), backend=lambda prompt: "a")


def test_a_pydantic_model_is_sent_as_the_output_schema():
    class Answer(BaseModel):
        value: int = 0
        parts: list[Answer]

    class StructuredTask(AgentTask):
        async def solve(self, item, ask):
            return (await ask.generate_reply(item.prompt, output_schema=Answer)).text

    backend = CapableBackend(["done"])
    harness.run(StructuredTask(), backend=backend)
    schema = backend.requests[0].output_schema
    assert schema["required"] == ["value", "parts"]
    assert schema["additionalProperties"] is False


def test_only_the_scorer_without_a_verdict_asks_its_judge_again():
    def create_scorer(prompt):
        async def score_reply(context):
            verdict = await context.ask(prompt, judge=True)
            return harness.Score(value=1 if verdict == "pass" else None)

        return score_reply

    task = AgentTask(scorers={"first": create_scorer("one"), "second": create_scorer("two")})
    task.judge = {}
    task.primary_scorers = ("first", "second")
    backend = CapableBackend(["done", "pass", "hmm", "pass"])

    assert harness.run(task, backend=backend).accuracy == 1
    assert [request.prompt for request in backend.requests[1:]] == ["one", "two", "two"]


def test_a_dry_run_gives_no_maximum_for_a_tool_loop():
    estimate = harness.dry_run(AgentTask(Counter), max_tokens=10)
    assert estimate.calls == (1, None)
    assert estimate.tokens[1] is None
