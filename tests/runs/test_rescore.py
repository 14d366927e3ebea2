import sqlite3
from contextlib import closing, nullcontext

import pytest
from helpers import build_rows, run_suggested_command, write_app, write_file, write_task

import harness
from harness.testing import ScriptedBackend


def read_call_rows(run_path):
    with closing(sqlite3.connect(run_path)) as connection:
        return connection.execute("SELECT * FROM calls").fetchall()


def write_judged_task(item_count=1):
    return write_task(build_rows(item_count), answer="judge", judge={"rubric": "Kind?"})


def test_rescore_applies_a_new_gold_or_reader_and_alters_no_call(cli):
    write_task([{"q": "one", "a": 4}, {"q": "two", "a": 5}])
    cli(f"run task.yaml {write_app("return 'x=3, so 4'")} -n 2 --out run.db")
    original_rows = read_call_rows("run.db")
    write_file("app.py", "raise SystemExit")  # rescoring does not load the model
    write_task([{"q": "one", "a": 4}, {"q": "two", "a": 4}])

    summary = cli("rescore run.db --json").json

    assert summary["correct"] == 2
    assert [change["id"] for change in summary["changed"]] == ["1"]
    assert cli("rescore run.db --json -p", r"pattern=x=(\d)").json["correct"] == 0
    assert read_call_rows("run.db") == original_rows


@pytest.mark.parametrize("flags", ["-p prompt={{q}}?", "-n 2"])
def test_a_refusal_of_rescore_ends_with_a_command_that_works(cli, flags):
    write_task()
    cli(f"run task.yaml {write_app()} --out run.db")
    refusal = cli(f"rescore run.db {flags}")
    assert refusal.code == 2
    assert run_suggested_command(cli, refusal).code == 0


def test_rescore_pays_only_a_changed_judge_and_restores_the_scores_after_a_failure():
    model = ScriptedBackend(["Hi"])
    judge = ScriptedBackend(["VERDICT: PASS", "VERDICT: FAIL"])
    backends = {"backend": model, "judge": {"backend": judge}}
    summary = harness.run(write_judged_task(), **backends)

    assert harness.rescore(summary, **backends).changed == []
    assert harness.rescore(summary, params={"judge.rubric": "Long?"}, **backends).accuracy == 0
    assert len(model.requests) == 1
    assert len(judge.requests) == 2
    with pytest.raises(harness.InputError):
        harness.rescore(summary, params={"judge.rubric": "Short?"}, **backends)
    assert harness.show(summary).accuracy == 0


def test_rescore_keeps_the_stop_reason():
    summary = harness.run("tariff", max_calls=5)
    assert "--max-calls" in summary.stopped
    assert harness.rescore(summary).stopped == summary.stopped


def test_a_judge_without_a_verdict_is_asked_again_with_a_new_seed():
    model = ScriptedBackend(["Hi"])
    judge = ScriptedBackend(["Hmm."] * 4 + ["VERDICT: PASS"])
    backends = {"backend": model, "judge": {"backend": judge}}

    summary = harness.run(write_judged_task(), **backends)
    assert summary.accuracy is None
    assert len(judge.requests) == 3

    assert harness.resume(summary, **backends).accuracy == 1
    assert len({request.seed for request in judge.requests}) == 5
    assert len(model.requests) == 1
    assert harness.rescore(summary, **backends).calls == 6


def test_a_judges_refusal_is_missing_data_until_another_judge_is_asked():
    def judge_reply(prompt, model):
        if model == "small" and "question 1" in prompt:
            raise harness.Refused("too long")
        return "VERDICT: PASS"

    model = ScriptedBackend(lambda request: "Hi")
    judge = {"backend": judge_reply, "model": "small"}
    summary = harness.run(write_judged_task(2), backend=model, judge=judge)
    assert summary.accuracy is None
    rescored = harness.rescore(summary, backend=model, judge=judge | {"model": "big"})
    assert rescored.accuracy == 1
    assert rescored.changed == []  # a missing item was not a wrong one


@pytest.mark.parametrize("continue_run", [harness.resume, harness.rescore])
def test_a_higher_judge_limit_pays_only_for_the_truncated_verdicts(continue_run):
    def judge_reply(request):
        is_truncated = request.item == "0" and request.max_tokens < 30
        return harness.Reply(text="VERDICT: PASS", truncated=is_truncated)

    model = ScriptedBackend(["Hi"] * 3)
    judge = ScriptedBackend(judge_reply)
    summary = harness.run(
        write_judged_task(3), backend=model, judge={"backend": judge, "max_tokens": 10}, retries=0
    )
    for max_tokens in (20, 30, 40):
        summary = continue_run(
            summary, backend=model, judge={"backend": judge, "max_tokens": max_tokens}
        )

    assert summary.accuracy == 1
    assert [request.max_tokens for request in judge.requests] == [10, 10, 10, 20, 30]


def test_rescore_of_an_mcp_run_does_not_connect_to_the_server(monkeypatch):
    def add(a: int, b: int) -> int:
        return a + b

    def build_reply(request):
        if request.messages[-1]["role"] == "tool":
            return request.messages[-1]["content"]
        call = {"id": "1", "name": "add", "arguments": {"a": 2, "b": 2}}
        return harness.Reply(text="", tool_calls=[call])

    backend = ScriptedBackend(build_reply)
    connections = [nullcontext([harness.Tool.from_function(add)])]
    monkeypatch.setattr("harness.mcp_tools.connect_mcp_servers", lambda _: connections.pop())
    summary = harness.run(write_task([{"q": "2+2?", "a": 5}]), backend=backend, mcp="server")
    write_task([{"q": "2+2?", "a": 4}])

    assert harness.rescore(summary).accuracy == 1
