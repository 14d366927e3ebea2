import pytest
from helpers import write_file, write_task

import harness
from harness.testing import ScriptedBackend
from harness.tools import MAX_TOOL_OUTPUT_LENGTH

TOOLS_FILE = '''
from functools import cache
from os import system

def add(a: int, b: int) -> int:
    """Add two integers."""
    return _add(a, b)

@cache
def negate(a: int) -> int:
    return -a

def _add(a, b):
    return a + b

class Counter:
    def __init__(self):
        self.total = 0

    def increase(self, a: int, b: int) -> int:
        self.total += a + b
        return self.total
'''
SCHEMA = {"type": "object", "properties": {"sum": {"type": "integer"}}}


class ToolBackend(ScriptedBackend):
    capabilities = ("tools", "structured_output")


def build_calling_reply(name, **arguments):
    return harness.Reply(text="", tool_calls=[{"id": "c", "name": name, "arguments": arguments}])


def call_first_tool(request):
    """Call the first tool with 2 and 2, and then reply with its result."""
    if request.messages[-1]["role"] == "tool":
        return request.messages[-1]["content"]
    return build_calling_reply(request.tools[0]["name"], a=2, b=2)


@pytest.mark.parametrize(
    ("tools", "expected_names"),
    [
        ("lib/tools.py", ["add", "negate"]),
        ("lib/tools.py:add", ["add"]),
        (["lib/tools.py:Counter", "lib/tools.py:negate"], ["increase", "negate"]),
    ],
)
def test_tools_run_until_the_model_answers(monkeypatch, tools, expected_names):
    write_file("lib/tools.py", TOOLS_FILE)
    task = write_task(tools=tools).resolve()
    monkeypatch.chdir("lib")
    backend = ToolBackend(call_first_tool)
    assert harness.run(task, backend=backend, n=2).accuracy == 1
    assert [spec["name"] for spec in backend.requests[0].tools] == expected_names
    assert [request.messages[-1]["content"] for request in backend.requests].count("4") == 2


def test_tools_may_be_python_objects():
    def add(a: int, b: int) -> int:
        return a + b

    task = {"data": [{"q": "2+2?"}], "prompt": "{{ q }}", "gold": "4", "answer": "number"}
    assert harness.run(task | {"tools": [add]}, backend=ToolBackend(call_first_tool)).accuracy == 1


def test_max_steps_limits_the_calls_of_a_sample():
    write_file("tools.py", TOOLS_FILE)
    backend = ToolBackend(lambda request: build_calling_reply("negate", a=1))
    summary = harness.run(write_task(tools="tools.py", max_steps=3), backend=backend)
    assert summary.calls == 3
    assert summary.accuracy == 0


def test_file_outside_the_task_directory_is_not_executed(cli, monkeypatch):
    outside_path = write_file("outside.py", "raise SystemExit('executed')").resolve()
    link_path = write_file("task/unused", "").with_name("link.py").resolve()
    link_path.symlink_to(outside_path)
    monkeypatch.chdir("task")
    for tools in ("../outside.py", "link.py", f"{outside_path}:Name"):
        cli("run", write_task(tools=tools)).assert_input_error("outside the task's directory")


@pytest.mark.parametrize(
    ("keys", "expected_cause"),
    [
        ({"tools": "absent.py"}, "there is no file"),
        ({"tools": "empty.py"}, "defines no public function"),
        ({"tools": "tools.py:Countr"}, "Did you mean 'Counter'"),
        ({"tools": "functions"}, "`answer: tool_call`"),
        ({"tools": ["tools.py:Counter"] * 2}, "only one class"),
        ({"structured_output": True}, "needs a schema"),
        ({"schema": SCHEMA}, "schema applies only"),
        ({"messages": "q"}, "not both"),
    ],
)
def test_invalid_keys(cli, keys, expected_cause):
    write_file("tools.py", TOOLS_FILE)
    write_file("empty.py", "from os import system")
    cli("run", write_task(**keys)).assert_input_error(expected_cause)


@pytest.mark.parametrize(("is_structured", "expected_schema"), [(True, SCHEMA), (False, None)])
def test_structured_output_sends_the_schema(is_structured, expected_schema):
    rows = [{"q": "2+2?", "a": {"sum": 4}}]
    task = write_task(rows, answer="json", schema=SCHEMA, structured_output=is_structured)
    backend = ToolBackend(['{"sum": 4}'])
    assert harness.run(task, backend=backend).accuracy == 1
    assert backend.requests[0].output_schema == expected_schema


def test_key_at_the_output_limit_is_redacted_whole(monkeypatch):
    key = "sk-very-secret-0123456789"
    monkeypatch.setenv("SERVICE_API_KEY", key)

    def add(a: int, b: int) -> str:
        return "x" * (MAX_TOOL_OUTPUT_LENGTH - len(key) + 1) + key

    task = {"data": [{"q": "2+2?"}], "prompt": "{{ q }}", "gold": "4", "answer": "number"}
    backend = ToolBackend(call_first_tool)
    harness.run(task | {"tools": [add]}, backend=backend)
    assert backend.requests[-1].messages[-1]["content"].endswith("x(hidden)")
