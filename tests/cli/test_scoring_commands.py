"""The flags and commands for named scorers and judges."""

import csv
import io

import pytest
from helpers import write_file

APP_SOURCE = """
import harness

async def score_politeness(context):
    return harness.Score(value="Please" in context.reply)

class PoliteTask(harness.Task):
    def items(self):
        return [harness.Item(str(index), f"question {index}", "4") for index in range(4)]

    def read(self, reply, item):
        return reply[-1]

    def get_scorers(self):
        return {"polite": score_politeness}

def answer_briefly(prompt):
    return "4"

def answer_politely(prompt):
    return "4" if prompt.startswith("question 0") else "Please note that it is 4"

def prefer_neither(prompt):
    return "VERDICT: TIE"
"""


@pytest.fixture(autouse=True)
def runs(cli):
    """Both runs are always correct. The mean of `polite` is 0 in base.db, and 0.75 in new.db."""
    write_file("app.py", APP_SOURCE)
    cli("run app.py:PoliteTask --backend app.py:answer_briefly --out base.db")
    cli("run app.py:PoliteTask --backend app.py:answer_politely --out new.db")


def test_fail_under_applies_to_each_named_metric(cli):
    assert cli("show new.db --fail-under polite=0.75 --fail-under 1").code == 0
    result = cli("show new.db --fail-under polite=0.8 --fail-under 1")
    assert result.code == 1
    assert result.err == "gate failed: polite 75.0% is below --fail-under polite=0.8\n"


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_unknown_scorer_in_a_gate_is_refused_before_any_call(cli, tmp_path, command):
    result = cli(
        f"{command} app.py:PoliteTask --backend app.py:answer_briefly --fail-under polit=0.5"
    )
    assert result.code == 2
    assert "Did you mean 'polite'" in result.err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("command", ["resume new.db -n 2", "rescore new.db --name renamed"])
def test_unknown_scorer_in_a_gate_leaves_an_existing_run_unchanged(cli, command):
    summary = cli("show new.db --json").json
    cli(f"{command} --fail-under polit=0.5").assert_input_error("Did you mean 'polite'")
    assert cli("show new.db --json").json == summary


def test_gate_can_name_a_scorer_that_rescore_adds(cli):
    write_file("app.py", APP_SOURCE.replace('"polite"', '"courteous"'))
    assert cli("rescore new.db --fail-under courteous=0.8").code == 1


def test_compare_a_named_scorer(cli):
    assert cli("compare base.db new.db --json").json["difference"] == 0
    assert cli("compare base.db new.db --scorer polite --json").json["difference"] == 0.75


def test_calibrate_reads_a_completed_sample_sheet(cli):
    sheet = cli("export new.db --sample 4 --csv").out.removeprefix("\ufeff")
    rows = list(csv.DictReader(io.StringIO(sheet)))
    assert list(rows[0]) == ["id", "prompt", "reply", "gold", "label"]
    write_file("labels.csv", "id,label\n" + "".join(f"{row['id']},pass\n" for row in rows))
    assert cli("calibrate new.db --labels labels.csv --json").json["agreement"] == 1
    assert (
        cli("calibrate new.db --labels labels.csv --scorer polite --json").json["agreement"] == 0.75
    )


def test_pairwise(cli):
    result = cli(
        "pairwise base.db new.db --rubric Politeness --backend app.py:prefer_neither --json"
    )
    assert result.code == 0
    assert result.json["ties"] == 4
