import pytest
from helpers import to_jsonl, write_file, write_task
from task_items import load_items

import harness
from harness.taskfile.task import load_task_file
from harness.testing import ScriptedBackend

SCORERS = {
    "cites": {"type": "regex", "pattern": r"\[\d\]"},
    "mentions": {"type": "contains", "value": "{{ a }}"},
}
SCORERS_ONLY = {"answer": None, "gold": None}
ADD_TOOL = {
    "name": "add",
    "parameters": {"type": "object", "properties": {"terms": {"type": "array"}}},
}
ADD_CALL = {"name": "add", "arguments": {"terms": [2, 2]}}
CODE_KEYS = {"answer": "code", "gold": None, "tests": "{{ checks }}"}


class ToolBackend(ScriptedBackend):
    capabilities = ("tools",)


def read_scores(summary):
    [item] = harness.export(summary.run)
    return item["scorers"]


@pytest.mark.parametrize(("keys", "expected_accuracy"), [({}, 1), (SCORERS_ONLY, 0)])
def test_lowest_scorer_is_the_score_only_without_an_answer(keys, expected_accuracy):
    summary = harness.run(write_task(scorers=SCORERS, **keys), backend=lambda prompt: "4")
    assert summary.accuracy == expected_accuracy
    assert read_scores(summary) == {"cites": 0, "mentions": 1}


def test_changed_scorers_need_rescore():
    backend = ScriptedBackend(["4"])
    summary = harness.run(write_task(), backend=backend)
    write_task(scorers={"nonempty": {"type": "regex", "pattern": "."}})
    with pytest.raises(harness.InputError, match="scorers was None"):
        harness.resume(summary.run, backend=backend)
    assert read_scores(harness.rescore(summary.run)) == {"nonempty": 1}


@pytest.mark.parametrize("judge_keys", [None, {"system": "Be strict."}])
def test_judge_scorer_enables_the_judge(judge_keys):
    scorers = {"polite": {"type": "judge", "rubric": "Polite about {{ a }}?"}}
    judge = ScriptedBackend(["VERDICT: FAIL"])
    task = write_task(scorers=scorers, judge=judge_keys)
    summary = harness.run(task, backend=lambda prompt: "4", judge={"backend": judge})
    assert summary.accuracy == 1
    assert read_scores(summary) == {"polite": 0}
    assert ("Be strict." in judge.requests[0].prompt) == bool(judge_keys)


def test_final_turn_is_the_default_reference_of_a_scorer():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    keys = {"prompt": None, "messages": "chat", "scorers": {"same": {"type": "equals"}}}
    task = write_task([{"chat": chat}], **keys, **SCORERS_ONLY)
    assert harness.run(task, backend=lambda prompt: "Hello").accuracy == 1


def test_json_fields_are_scorers():
    task = write_task([{"q": "?", "a": {"name": "pen", "count": 2}}], answer="json")
    summary = harness.run(task, backend=lambda prompt: '{"name": "pen", "count": 3}')
    assert read_scores(summary) == {"count": 0, "name": 1}


@pytest.mark.parametrize("tools", ["functions", "{{ functions }}", ADD_TOOL, "tools.py"])
def test_tool_calls_are_scored_without_running_them(tools):
    write_file("tools.py", "def add(terms: list[int]):\n    raise SystemExit")
    rows = [{"q": "2+2?", "a": [ADD_CALL], "functions": [ADD_TOOL]}]
    calls = [ADD_CALL, ADD_CALL | {"arguments": {"terms": [2]}}, ADD_CALL]
    backend = ToolBackend([harness.Reply(text="", tool_calls=[{"id": "c", **c}]) for c in calls])
    summary = harness.run(write_task(rows, answer="tool_call", tools=tools), backend=backend, n=3)
    [item] = harness.export(summary.run)
    assert summary.accuracy == 1
    assert len(set(item["votes"])) == 2
    assert [spec["name"] for spec in backend.requests[0].tools] == ["add"]


def test_init_takes_final_tool_calls_as_the_gold():
    final_turn = {"role": "assistant", "tool_calls": [{"id": "c", "function": ADD_CALL}]}
    record = {
        "messages": [{"role": "user", "content": "2+2?"}, final_turn],
        "tools": [{"type": "function", "function": ADD_TOOL}],
    }
    task = harness.init(write_file("calls.jsonl", to_jsonl([record])))
    backend = ToolBackend([harness.Reply(text="", tool_calls=[{"id": "c", **ADD_CALL}])])
    assert harness.run(task, backend=backend).accuracy == 1


@pytest.mark.integration
@pytest.mark.parametrize("checks", ["assert f() == two", ["x = f()", "assert x == two"]])
def test_code_is_scored_by_its_tests(checks):
    task = write_task([{"q": "Write f", "checks": checks}], preamble="two = 2", **CODE_KEYS)
    backend = ScriptedBackend(["def f(): return 2", "def f(): return 3"])
    assert harness.run(task, backend=backend, n=2).accuracy == 0.5


@pytest.mark.integration
def test_python_tool_runs_in_the_sandbox():
    call = {"id": "c", "name": "python", "arguments": {"code": "print(2 + 2)"}}
    backend = ToolBackend([harness.Reply(text="", tool_calls=[call]), "4"])
    harness.run(write_task(tools="python", sandbox={"timeout": 60}), backend=backend)
    assert backend.requests[1].messages[-1]["content"] == "4\n"


def test_tests_are_hidden_from_the_backend_and_checked_for_each_row():
    task = write_task([{"q": "?", "checks": "assert 1"}, {"q": "?", "checks": "("}], **CODE_KEYS)
    assert load_task_file(task, {}).gold_fields == ["checks"]
    with pytest.raises(harness.InputError, match="line 2: tests is not valid Python"):
        load_items(task)


@pytest.mark.parametrize(
    ("keys", "expected_cause"),
    [
        ({"scorers": {"x": {"type": "contains", "value": "{{ absent }}"}}}, "line 1"),
        ({"scorers": {"x": {"type": "python", "function": "../x.py:f"}}}, "outside"),
        ({"scorers": SCORERS, "judge": {"model": "m"}}, "judge.rubric is missing"),
        ({"judge": {"rubric": "Good?"}}, "Add a scorer of type judge"),
        ({"scorers": SCORERS, "examples": {"data": "data.jsonl"}, **SCORERS_ONLY}, "reply or gold"),
        ({"answer": "tool_call"}, "needs tools"),
        ({"answer": "tool_call", "tools": "q"}, "line 1: invalid tools"),
        ({"answer": "tool_call", "tools": ADD_TOOL, "gold": "sub(a=1)"}, "unknown tool 'sub'"),
        ({"answer": "code"}, "needs tests"),
        ({"answer": "code", "tests": "q"}, "Write {{ q }}"),
        ({"tests": "assert 1"}, "only to `answer: code`"),
        ({"sandbox": {"timeout": 1}}, "sandbox applies only"),
    ],
)
def test_invalid_keys(cli, keys, expected_cause):
    cli("run", write_task(**keys)).assert_input_error(expected_cause)
