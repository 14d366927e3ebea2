"""The summary, transcript and export of a run that uses tools."""

import json

import harness
from harness.agents import run_agent
from harness.testing import ScriptedBackend


def divide(divisor: int) -> str:
    """Divide 60 by a number."""
    return f"quotient {60 // divisor}"


class DivisionTask(harness.Task):
    def items(self):
        return [harness.Item("finite", "Divide.", "done"), harness.Item("endless", "Loop.", "done")]

    async def solve(self, item, ask):
        return (await run_agent(ask, item.prompt, [divide], max_steps=5)).text


def generate_reply(request):
    step = len(request.messages) // 2
    if request.item == "finite" and step == 3:
        return harness.Reply(text="done")
    call = {"id": f"call-{step}", "name": "divide", "arguments": {"divisor": step}}
    return harness.Reply(text="", tool_calls=[call])


def run_division_task(reply_function=generate_reply, n=1):
    backend = ScriptedBackend(reply_function)
    backend.capabilities = frozenset({"tools"})
    return harness.run(DivisionTask(), backend=backend, n=n)


def test_summary_counts_steps_tool_calls_and_errors():
    summary = run_division_task()

    assert summary.accuracy == 0.5
    assert summary.samples.step_limit == 1
    assert summary.agent.steps_per_sample == (4 + 5) / 2
    assert summary.agent.tool_calls_per_sample == (3 + 4) / 2
    assert dict(summary.agent.tools["divide"]) == {"calls": 7, "errors": 2, "error_rate": 2 / 7}
    assert "1 at the step limit" in str(summary)


def test_transcript_and_export_have_each_tool_result_once(cli):
    summary = run_division_task()

    transcript = cli("show --item finite", summary.run).out
    record = json.dumps(next(harness.export(summary, detail="full")))

    assert transcript.count("Divide.") == 1
    assert transcript.count('divide({"divisor": 1})') == 1
    assert transcript.count("quotient 60") == 1
    assert "[tool error call-0]" in transcript
    assert record.count("quotient 60") == 1


def test_samples_that_differ_only_after_a_tool_call_are_not_reported_as_identical():
    def generate_varied_reply(request):
        if len(request.messages) > 1:
            return harness.Reply(text=f"answer {request.sample}")
        return generate_reply(request)

    assert run_division_task(generate_varied_reply, n=2).warnings == []
    assert "identical" in run_division_task(n=2).warnings[0]
