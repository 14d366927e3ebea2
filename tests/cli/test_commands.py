"""The output and the exit codes of the commands."""

import asyncio
import csv
import io
import os
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout

import pytest
from helpers import VoteTableTask, write_file, write_task

import harness


@pytest.fixture
def tariff_summary(cli):
    """Create runs/a.db, whose accuracy is 85%, and return its JSON summary."""
    return cli("run tariff -n 3 --out runs/a.db --json").json


def test_show_prints_the_same_summary_as_run(cli, tariff_summary):
    assert cli("show runs/a.db --json").json == tariff_summary


def test_fail_under(cli, tariff_summary):
    assert cli("show runs/a.db --fail-under 0.85").code == 0
    assert cli("show runs/a.db --fail-under 0.86").code == 1


@pytest.mark.parametrize("flag", ["--wrong", "--item 7004"])
def test_fail_under_without_a_summary_is_an_input_error(cli, tariff_summary, flag):
    cli(f"show runs/a.db {flag} --fail-under 0.99").assert_input_error("applies to the summary")


@pytest.mark.parametrize(
    ("command", "expected_code"),
    [
        ("show runs/a.db --fail-under 0.99", 1),
        ("show runs/a.db --fail-under 0.99 --json", 1),
        ("show runs/a.db --fail-under 0.99 --markdown", 1),
        ("run tariff --max-calls 5", 3),
        ("export runs/a.db", 0),
    ],
)
def test_closed_pipe_keeps_the_exit_code(cli, tariff_summary, command, expected_code):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with (
        os.fdopen(os.dup(write_descriptor), "w", buffering=1) as stdout,
        os.fdopen(write_descriptor, "w", buffering=1) as stderr,
        redirect_stdout(stdout),
        redirect_stderr(stderr),
    ):
        assert cli(command).code == expected_code


def test_only_wrong_warning_is_printed_once(cli, tariff_summary):
    result = cli("run tariff --only-wrong runs/a.db")
    assert (result.out + result.err).count("not the task's") == 1


def test_run_does_not_overwrite_a_run_file(cli, tariff_summary):
    cli("run tariff --out runs/a.db").assert_input_error("runs/a.db", "exists")
    assert cli("show runs/a.db --json").json == tariff_summary


def test_run_refuses_a_directory_as_its_run_file(cli, tariff_summary):
    cli("run tariff --out runs").assert_input_error("is a directory")


def test_export_prints_a_record_per_item(cli, tariff_summary):
    records = cli("export runs/a.db").lines
    assert len(records) == 60
    assert len(records[0].pop("votes")) == 3
    assert records[0] == {"id": "7001", "gold": "63", "answer": "63", "correct": True, "score": 1}


def test_show_item(cli, tariff_summary):
    output = cli("show runs/a.db --item 7004").out
    assert "Tarife" in output
    assert "sonuc 54" in output
    assert "vote 54" in output
    cli("show runs/a.db --item 704").assert_input_error("Did you mean")


def test_wrong_lists_only_the_wrong_items(cli, tariff_summary):
    expected_ids = [record["id"] for record in cli("export latest").lines if not record["correct"]]
    assert [item["id"] for item in cli("show latest --wrong --json").json] == expected_ids
    output = cli("show latest --wrong --full").out
    assert re.findall(r"\b70\d\d\b", output) == expected_ids
    cli("show latest --wrong --fail-under 0.9").assert_input_error("--fail-under")


def test_item_flag_can_be_repeated(cli, tariff_summary):
    first_item = cli("show latest --item 7004 --json").json
    items = cli("show latest --item 7004 --item 7001 --json").json
    assert items[0] == first_item
    assert items[1]["id"] == "7001"
    output = cli("show latest --item 7004 --item 7001").out
    assert re.findall(r"^Item (\d+)", output, re.MULTILINE) == ["7004", "7001"]


@pytest.mark.parametrize(
    "command",
    [
        "show latest@1",
        "export latest --junit",
        "compare latest@1 latest",
        "report latest",
        "resume latest",
        "rescore latest",
    ],
)
def test_latest_stands_for_a_run_file(cli, command):
    cli("run tariff -n 2 --limit 2")
    assert cli(command).code == 0


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_reuse_only_wrong_and_name(cli, tariff_summary, command):
    flags = "--reuse latest --reuse runs --only-wrong runs/a.db --name retry"
    result = cli(f"{command} tariff -n 3 {flags} --json").json
    summary = result["runs"][0] if command == "sweep" else result
    assert summary["items"] == 9
    assert summary["name"] == "retry"
    assert summary["reused"]["calls"] == 27


def test_name_that_is_also_a_file_is_stored_as_given(cli):
    write_file("prompt.txt", "")
    assert cli("run tariff --limit 1 --name prompt.txt --json").json["name"] == "prompt.txt"


def test_list_takes_a_directory(cli):
    cli("run tariff --limit 1 --out other/a.db")
    assert cli("list --json").json["runs"] == []
    assert "other/a.db" in cli("list other").out


def test_list_names_tasks_backends_and_runs(cli, tariff_summary):
    output = cli("list").out
    assert "tariff" in output
    assert "simulator" in output
    assert "runs/a.db" in output


@pytest.mark.parametrize("command", ["run tariff", "sweep tariff --repeats 2"])
def test_command_suggested_after_an_exhausted_budget_completes_the_run(cli, command):
    result = cli(f"{command} --max-calls 10")
    assert result.code == 3
    suggested_command = re.search(r"harness (resume \S+ --max-calls) ", result.out)[1]
    assert cli(f"{suggested_command} 1000").code == 0


def test_run_inside_an_event_loop_returns_a_summary_that_renders_as_html():
    async def run_notebook_cell():
        return harness.run("tariff", n=9)

    summary = asyncio.run(run_notebook_cell())
    assert summary.correct == 53
    assert "<table>" in summary._repr_html_()


@pytest.mark.parametrize(
    ("answer", "expected_cell"),
    [("=1+1", "'=1+1"), ("@sum(a1)", "'@sum(a1)"), ("-1+a1", "'-1+a1"), ("-7.5", "-7.5")],
)
def test_csv_export_quotes_formulas(cli, answer, expected_cell):
    output = cli("export --csv", VoteTableTask([[answer]]).run().run).out
    assert output.startswith("\ufeffid,")
    [record] = csv.DictReader(io.StringIO(output))
    assert record["answer"] == expected_cell


def test_interrupted_run_prints_its_partial_summary(cli, monkeypatch):
    partial_summary = harness.run("tariff", max_calls=5)

    def raise_interrupted(**keywords):
        raise harness.Interrupted(partial_summary)

    monkeypatch.setattr("harness.run", raise_interrupted)
    result = cli("run tariff --json")
    assert result.code == 130
    assert result.json["calls"] == 5


BACKEND_WITH_ONE_FAILING_ITEM = """
def answer(prompt):
    if prompt.startswith("question 9"):
        raise ConnectionError("connection reset")
    return "4"
"""


@pytest.fixture
def run_with_missing_item(cli):
    """Create run.db, in which 9 items are correct and 1 is missing."""
    write_task([{"q": f"question {index}", "a": 4} for index in range(10)])
    write_file("app.py", BACKEND_WITH_ONE_FAILING_ITEM)
    assert cli("run task.yaml --backend app.py:answer --retries 0 --out run.db").code == 3


@pytest.mark.parametrize(
    "command",
    ["resume run.db", "run task.yaml --backend app.py:answer --retries 0"],
)
@pytest.mark.parametrize(
    ("flags", "expected_code"),
    [
        ("--max-missing 0.05", 3),
        ("--max-missing 0.1", 0),
        ("--max-missing 0.1 --fail-under 0.9", 0),
        ("--max-missing 0.1 --fail-under 0.95", 1),
    ],
)
def test_fail_under_uses_the_worst_case(cli, run_with_missing_item, command, flags, expected_code):
    assert cli(f"{command} {flags}").code == expected_code


def test_sweep_and_compare_accept_max_missing(cli, run_with_missing_item):
    assert cli("sweep task.yaml --backend app.py:answer --retries 0 --max-missing 0.1").code == 0
    cli("compare run.db run.db").assert_input_error("--max-missing")
    assert cli("compare run.db run.db --max-missing 0.1").code == 0


@pytest.mark.parametrize("prompt_flags", ["--prompt x,y", "--prompt x --prompt y"])
def test_init_prints_the_first_prompt_and_gold(cli, prompt_flags):
    write_file("my data.csv", "x,y,z,w\nFrance,Capital?,Paris,Lyon\nJapan,Capital?,Tokyo,Osaka\n")
    output = cli(f"init {prompt_flags} --gold z", "my data.csv").out
    first_item = output.partition("First prompt")[2]
    assert "France" in first_item
    assert "Capital?" in first_item
    assert "First gold: paris" in first_item
    _, command, *arguments = shlex.split(output.splitlines()[-1])
    assert cli(command, *arguments).code == 0
