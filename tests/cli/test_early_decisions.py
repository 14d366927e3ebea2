"""The flags and exit codes of runs that stop on evidence."""

import pytest
from helpers import write_file, write_task

APP_SOURCE = """
def answer(prompt, model):
    return "4" if model == "good" else "5"
"""
TASK_ARGUMENTS = "task.yaml --backend app.py:answer"


@pytest.fixture(autouse=True)
def base_run(cli):
    write_task([{"q": f"question {index}", "a": 4} for index in range(100)])
    write_file("app.py", APP_SOURCE)
    cli(f"run {TASK_ARGUMENTS} --model good --out base.db")


@pytest.mark.parametrize(
    ("gate", "expected_code"), [("", 0), ("--fail-if-worse", 1), ("--fail-if-worse 0.05", 1)]
)
def test_worse_run_stops_early_and_fails_only_a_requested_gate(cli, gate, expected_code):
    result = cli(
        f"run {TASK_ARGUMENTS} --model bad --against base.db --concurrency 1 --json {gate}"
    )
    assert result.json["comparison"]["verdict"] == "worse"
    assert result.json["items_done"] < 100
    assert result.code == expected_code
    assert cli("show latest").code == expected_code


def test_margin_decides_equivalence(cli):
    result = cli(f"run {TASK_ARGUMENTS} --model good --against base.db --margin 0.2 --json")
    assert result.json["comparison"]["verdict"] == "equivalent"


def test_race_names_a_winner_and_show_reads_its_directory(cli):
    result = cli(
        f"sweep {TASK_ARGUMENTS} --model bad --model good --race --margin 0.05 --out race --json"
    )
    assert result.code == 0
    assert result.json["race"]["winner"] == 1
    shown = cli("show race --json --fail-under 0.5")
    assert [entry["model"] for entry in shown.json["leaderboard"]] == ["good", "bad"]
    assert shown.code == 0  # the threshold applies to the winner only


@pytest.mark.parametrize(
    "command", ["run tariff -n 3 --limit 9", "show a.db", "resume a.db", "rescore a.db"]
)
def test_margin_applies_to_the_recommendation(cli, command):
    cli("run tariff -n 3 --limit 9 --out a.db")
    assert cli(f"{command} --margin 0.2 --json").json["recommendation"]["margin"] == 0.2
