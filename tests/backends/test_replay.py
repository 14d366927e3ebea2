import pytest
from harness.backends.replay import Replay
from helpers import write_file, write_task

import harness

RUN = "run task.yaml --backend replay -b file=replies.csv --json"


@pytest.fixture(autouse=True)
def task_file(isolate_test):
    write_task([{"id": item_id, "q": "?", "a": 4} for item_id in ("007", "008")])


def load_replay(content):
    return Replay(write_file("replies.csv", content))


def test_rows_are_samples_and_a_missing_one_is_named(cli):
    rows = "007,5,3,1\n007,4,3,1\n007,4,3,2\n"
    write_file("replies.csv", f"id,text,input_tokens,output_tokens\n{rows}")
    summary = cli(f"{RUN} -n 3 --limit 1").json
    assert summary["correct"] == 1
    assert summary["tokens"]["total"] == 13
    cli("resume", summary["run"], "-n", 4).assert_input_error("item 007, sample 3")


def test_unknown_ids_and_surplus_rows_cause_warnings():
    replay = load_replay("id,text\n007,4\n007,5\n007,5\n008,4\n9,4\n")
    unknown_warning, surplus_warning = replay.check_items(["007", "008"], n=1)
    assert "unknown ids: 1 of 5 (ids '9')" in unknown_warning
    assert "beyond n = 1: 2 of 5 (ids '007'). Give -n 3" in surplus_warning
    assert replay.check_items(["007", "008", "9"], n=3) == []


def test_summary_shows_the_warnings_and_ignores_the_limit(cli):
    write_file("replies.csv", "id,text\n007,4\n008,4\n9,4\n")
    warnings = cli(f"{RUN} --limit 1").json["warnings"]
    assert any("unknown ids: 1 of 3 (ids '9')" in warning for warning in warnings)


def test_file_without_any_id_of_the_task_is_an_error():
    with pytest.raises(harness.InputError, match="the file has '7', and the task has '007'"):
        load_replay("id,text\n7,4\n").check_items(["007"], n=1)


def test_integers_may_be_written_as_floats(cli):
    write_file("replies.csv", "id,text,sample,input_tokens\n007,4,0.0,1.2e3\n")
    assert cli(f"{RUN} --limit 1").json["tokens"]["input"] == 1200


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("id,text,sample\n007,4,-1\n", "line 2: sample must be .*, not '-1'"),
        ("id,text,step\n007,4,1.5\n", "line 2: step must be .*, not '1.5'"),
        ("id,text,truncated\n007,4,maybe\n", "line 2: truncated must be true or false"),
        ("id,text,input_tokens\n007,4,nan\n", "line 2: input_tokens must be an integer"),
        ("id,reply,tool_calls\n007,4,\n", "line 2: unknown column 'text'"),
        ("id,tool_calls\n007,[1]\n", "line 2: tool_calls must be a JSON list"),
        ("id,text,sample\n007,4,0\n007,5,0\n", "line 3: a second reply for sample 0"),
    ],
)
def test_malformed_row_is_an_error_with_its_line(content, expected_message):
    with pytest.raises(harness.InputError, match=expected_message):
        load_replay(content)
