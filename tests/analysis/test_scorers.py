"""Named scorers in the summary, exports and comparisons."""

import pytest
from helpers import VoteTableTask, write_file

import harness
from harness.scoring import Score


class ScoredTask(VoteTableTask):
    """The scorer `short` passes one-letter replies, and `fragile` raises on the reply "boom"."""

    def get_scorers(self):
        async def score_length(context):
            is_short = len(context.reply) == 1
            return Score(value=is_short, category=None if is_short else "too long")

        async def score_unless_boom(context):
            if context.reply == "boom":
                raise ValueError("cannot parse the reply")
            return Score(value=1)

        return {"short": score_length, "fragile": score_unless_boom}


def test_summary_and_export_have_each_scorers_mean():
    summary = ScoredTask([["a", "long"], ["a", "b"]]).run()

    assert summary.scorers["short"].mean == 0.75
    assert summary.scorers["short"].items == 2
    assert summary.scorers["short"].categories == {"too long": 1}
    assert summary.get_gate_value("short") == 0.75
    assert "1 too long" in str(summary)
    assert next(harness.export(summary))["scorers"] == {"short": 0.5, "fragile": 1}
    assert harness.show(f"{summary.run}@1").scorers["short"].mean == 1
    with pytest.raises(harness.InputError, match="short"):
        summary.get_gate_value("shrot")


@pytest.mark.parametrize(("max_missing", "expected_gate_value"), [(0, None), (0.25, 0.75)])
def test_scorer_that_raises_is_missing_data(max_missing, expected_gate_value):
    summary = ScoredTask([["boom"], "a", "a", "a"]).run(max_missing=max_missing)

    assert summary.scorers["fragile"].mean == 1
    assert summary.scorers["fragile"].missing == 1
    assert summary.get_gate_value("fragile") == expected_gate_value
    assert "cannot parse the reply" in str(summary)
    assert next(harness.export(summary))["scorers"]["fragile"] is None


@pytest.mark.parametrize("flags", [None, "--brief", "--csv"])
def test_compare_lists_all_scorers_and_gates_on_one(cli, flags):
    base = ScoredTask(["b"] * 20).run().run
    new = ScoredTask([["long"]] * 20).run().run
    if flags:
        file_name = "base.csv" if flags == "--csv" else "base.jsonl"
        base = write_file(file_name, cli("export", base, flags).out)

    primary = harness.compare(base, new, fail_if_worse=0)

    verdicts = {name: scorer.verdict for name, scorer in primary.scorers.items()}
    assert verdicts == {"short": "worse", "fragile": "undecided"}
    assert not primary.gate.failed
    assert harness.compare(base, new, fail_if_worse=0, scorer="short").gate.failed
    with pytest.raises(harness.InputError, match="shrot"):
        harness.compare(base, new, scorer="shrot")


def test_compare_treats_a_failed_scorer_as_missing():
    base = ScoredTask(["a"] * 4).run()
    new = ScoredTask([["boom"], "a", "a", "a"]).run()

    with pytest.raises(harness.InputError, match=r"--max-missing 0\.25 --scorer fragile$"):
        harness.compare(base, new, scorer="fragile")
