"""A credential in the output of a tool, a scorer or a task reaches no run file and no model."""

from pathlib import Path

import pytest

import harness
from harness.client.credentials import build_redactor
from harness.testing import ScriptedBackend

KEY = "search-0123456789abcdefghij"
TASK = {"data": [{"a": 4}], "prompt": "Sum?", "gold": "{{ a }}", "answer": "number"}
TOOL_CALL = {"id": "1", "name": "search", "arguments": {}}


@pytest.fixture(autouse=True)
def set_key(monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", KEY)


def return_key():
    return f"key={KEY}"


def raise_key():
    raise ValueError(f"401 for key={KEY}")


def build_score_with_key():
    return harness.Score(value=1, explanation=f"key={KEY}")


def assert_run_file_is_redacted(path="run.db"):
    content = Path(path).read_bytes()
    assert KEY.encode() not in content
    assert b"key=(hidden)" in content


@pytest.mark.parametrize("function", [return_key, raise_key])
def test_tool_result_is_redacted(function):
    def search() -> str:
        return function()

    model = ScriptedBackend([harness.Reply(text="", tool_calls=[TOOL_CALL]), "4"])
    harness.run(TASK | {"tools": [search]}, backend=model, out="run.db")

    assert model.requests[-1].messages[-1]["content"].endswith("key=(hidden)")
    assert_run_file_is_redacted()


class OneItemTask(harness.Task):
    def items(self):
        yield harness.Item("a", "Sum?", gold="4")


@pytest.mark.parametrize("function", [build_score_with_key, raise_key])
def test_scorer_explanation_is_redacted(function):
    async def score_reply(context):
        return function()

    class ScoredTask(OneItemTask):
        def get_scorers(self):
            return {"check": score_reply}

    harness.run(ScoredTask(), backend=ScriptedBackend(["4"]), out="run.db")

    assert_run_file_is_redacted()


def test_task_exception_is_redacted():
    class FailingTask(OneItemTask):
        def read(self, text, item):
            return raise_key()

    with pytest.raises(harness.InputError, match=r"401 for key=\(hidden\)"):
        harness.run(FailingTask(), backend=ScriptedBackend(["4"]), out="run.db")

    assert_run_file_is_redacted()


@pytest.mark.parametrize("tool_calls", [[TOOL_CALL], None])
def test_provider_data_is_redacted(tool_calls):
    def search() -> str:
        return "found"

    reply = harness.Reply(text="", tool_calls=tool_calls, provider_data={"raw": return_key()})
    harness.run(TASK | {"tools": [search]}, backend=ScriptedBackend([reply, "4"]), out="run.db")

    assert_run_file_is_redacted()


@pytest.mark.parametrize(
    "target",
    [
        "server --token abcdefgh1",
        "server --api-key='abcdefgh1' --verbose",
        "env ACCESS_TOKEN=abcdefgh1 server",
        "http://127.0.0.1:9/mcp?api_key=abcdefgh1&page=1",
    ],
)
def test_credentials_of_an_mcp_server_are_collected(target):
    redactor = build_redactor([], [target])
    assert redactor.redact_reply("server: abcdefgh1 is invalid") == "server: (hidden) is invalid"
