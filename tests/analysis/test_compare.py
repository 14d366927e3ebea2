"""Comparisons, gates, exports as baselines, and sweeps."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, VoteTableTask, write_file

import harness


def test_significant_drop_fails_the_gate(cli):
    VoteTableTask(["a"] * 100).run(out="base.db", price=[1, 1])
    VoteTableTask(["b"] * 20 + ["a"] * 80).run(out="new.db", price=[2, 2], temperature=1)

    comparison = cli("compare base.db new.db --json").json

    assert comparison["difference"] == -0.2
    assert comparison["verdict"] == "worse"
    assert comparison["lost"] == 20
    assert comparison["missing"] is None
    assert comparison["p_value"] == pytest.approx(2 / 2**20)
    assert comparison["cost_difference_usd"] == pytest.approx(0.0015)
    assert comparison["settings"] == {"temperature": [None, 1]}
    assert cli("compare base.db new.db --fail-if-worse 0.05").code == 1
    within_margin = cli("compare base.db new.db --fail-if-worse 0.15")
    assert within_margin.code == 0
    assert "smallest drop" in within_margin.out
    assert "-20.0 points" in within_margin.out


def test_small_difference_on_few_items_is_undecided(cli):
    cli("run tariff -n 9 --out run.db")

    comparison = harness.compare("run.db@3", "run.db")

    assert comparison.base.accuracy == 0.85
    assert comparison.verdict == "undecided"
    assert comparison.items_to_decide > 60
    assert comparison.base.tokens < comparison.new.tokens / 2
    assert harness.compare("run.db", "run.db").interval[1] > 0
    with pytest.raises(harness.InputError, match="@10"):
        harness.compare("run.db@10", "run.db")


def run_grouped_drop(group_size, lost_count):
    groups = [f"g{index // group_size}" for index in range(100)]
    tables = [["a"] * 100, ["b"] * lost_count + ["a"] * (100 - lost_count)]
    return [VoteTableTask(table, groups=groups).run().run for table in tables]


@pytest.mark.parametrize(("lost_count", "expected_verdict"), [(10, "undecided"), (80, "worse")])
def test_each_group_is_one_observation(lost_count, expected_verdict):
    comparison = harness.compare(*run_grouped_drop(group_size=10, lost_count=lost_count))

    assert comparison.groups == 10
    assert comparison.verdict == expected_verdict


def test_gate_that_cannot_fail_on_its_groups_is_an_error():
    runs = run_grouped_drop(group_size=34, lost_count=0)
    with pytest.raises(harness.InputError, match="cannot detect any drop"):
        harness.compare(*runs, fail_if_worse=0.02)


@pytest.mark.parametrize(
    ("flags", "file_name"), [("", "base.jsonl"), ("--brief", "base.jsonl"), ("--csv", "base.csv")]
)
def test_export_is_a_baseline(cli, flags, file_name):
    cli("run tariff -n 3 --out base.db")
    cli("run tariff --out new.db")

    export_path = write_file(file_name, cli(f"export base.db {flags}").out)

    expected = harness.compare("base.db", "new.db")
    assert harness.compare(export_path, "new.db").interval == expected.interval
    assert "Tarife" not in export_path.read_text()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("id,score\n1,1\n1,0\n", "repeated id '1'"),
        ("id,score\n1,2\n", "score '2' is not a number from 0 to 1"),
        ("id,score\n1,nan\n", "score 'nan'"),
        ("id,score\n1,yes\n", "score 'yes'"),
    ],
)
def test_invalid_export_is_rejected(content, expected_message):
    export_path = write_file("export.csv", content)
    with pytest.raises(harness.InputError, match=expected_message):
        harness.compare(export_path, export_path)


@pytest.mark.parametrize(("flags", "expected_code"), [([], 0), (["--max-tokens", "45"], 1)])
def test_example_gate(flags, expected_code):
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["sh", ROOT / "examples/gate/check.sh", *flags]
    process = subprocess.run(command, env=os.environ | {"PATH": search_path})
    assert process.returncode == expected_code


def test_csv_export_escapes_formulas(cli):
    run_path = VoteTableTask([["=1+1"], ["@SUM(A1)"], ["-7"], ["-1+cmd|x"]]).run().run
    rows = csv.DictReader(io.StringIO(cli("export --csv", run_path).out))
    assert [row["answer"] for row in rows] == ["'=1+1", "'@SUM(A1)", "-7", "'-1+cmd|x"]


def test_sweep_runs_only_the_largest_n_and_reports_the_run_gap(cli, tmp_path):
    sweep = cli("sweep tariff -n 1,3,9 --seeds 20260218,20260258 --json").json

    assert [run["correct"] for run in sweep["runs"]] == [47, 51, 53, 41, 53, 53]
    assert [point["run_gap"] for point in sweep["points"]] == pytest.approx([0.1, 2 / 60, 0])
    assert len(list(tmp_path.glob("runs/*.db"))) == 2


def test_sweep_seeds_do_not_overlap():
    with pytest.raises(harness.InputError, match="seeds 1 and 5"):
        harness.sweep("tariff", n=[1, 9], seeds=[1, 5])
    assert len({run.seed for run in harness.sweep("tariff", repeats=3).runs}) == 3


def test_sweep_over_models_marks_the_frontier():
    def generate_reply(prompt, model):
        return harness.Reply(text="b" if model == "weak" else "a", usage=harness.Usage(input=100))

    sweep = harness.sweep(
        VoteTableTask(["a"]),
        backend=generate_reply,
        models=["weak", "strong", "expensive"],
        prices=["1,1", "2,2", "9,9"],
    )

    assert [point.variant for point in sweep.points if point.frontier] == ["weak", "strong"]
    assert "best value" in str(sweep)


def test_sweep_over_a_parameter_names_its_variants(cli):
    runs = cli("sweep tariff -p items=2 -p items=3 --json").json["runs"]
    assert {run["variant"]: run["items"] for run in runs} == {"items=2": 2, "items=3": 3}


def test_missing_group_cannot_widen_the_interval_until_the_gate_passes():
    def write_export(name, scores):
        groups = [f"g{index // 20}" for index in range(len(scores))]
        rows = [f"{index},{score},{groups[index]}" for index, score in enumerate(scores)]
        return write_file(name, "\n".join(["id,score,group", *rows]))

    base = write_export("base.csv", [1] * 600)
    common_scores = ([0] + [1] * 19) * 29
    complete = write_export("complete.csv", common_scores + [1] * 20)
    incomplete = write_export("incomplete.csv", common_scores + [""] * 20)

    assert harness.compare(base, complete, fail_if_worse=0).gate.failed
    assert harness.compare(base, incomplete, fail_if_worse=0, max_missing=0.05).gate.failed
