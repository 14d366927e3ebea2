"""The figures and the text of a run's summary."""

import json
import subprocess
import sys
from itertools import combinations
from statistics import fmean

import pytest
from helpers import VoteTableTask
from hypothesis import given, settings
from hypothesis import strategies as st

import harness

SIX_VOTES = st.lists(st.sampled_from(["a", "b", "c", ""]), min_size=6, max_size=6)
FAILURE_TABLE = ["bbb"] * 10 + ["bca", "bcd", ["b", "", ""]] + ["aaa"] * 30
FAILURE_FIELDS = [{"language": "de"}] * 10 + [{"language": "en"}] * 33


class TwoGoldsTask(VoteTableTask):
    def score(self, vote, item):
        return float(vote in ("a", "b"))


def test_failures_are_classified_and_their_pattern_is_found():
    summary = VoteTableTask(FAILURE_TABLE, FAILURE_FIELDS).run()

    counts = summary.failures.model_dump(exclude={"pattern"}, exclude_defaults=True)
    assert counts == {"systematic": 10, "scattered": 1, "unsolved": 1, "too_few_votes": 1}
    assert summary.failures.pattern.condition == "language is 'de'"
    assert "more samples may help" in str(summary)


def test_pattern_search_uses_one_item_per_group():
    groups = ["g"] * 10 + list(range(1, 34))
    summary = VoteTableTask(FAILURE_TABLE, FAILURE_FIELDS, groups).run()
    assert summary.failures.pattern is None


def test_agreement_starts_with_the_unanimous_items():
    unanimous = VoteTableTask(FAILURE_TABLE).run().agreement[0]

    assert unanimous.share == 1
    assert unanimous.items == 40
    assert unanimous.covered_accuracy == 0.75


@pytest.mark.parametrize("stop", ["never", "decided"])
def test_vote_split_between_golds_gives_a_warning_and_no_advice_to_sample_more(stop):
    summary = TwoGoldsTask(["abcabcc", "cdcdcae", "aaaabbb"]).run(stop=stop)

    assert summary.correct == 1
    assert "on 1 item, the correct votes were split" in summary.warnings[0]
    assert "more samples" not in str(summary)


def test_several_golds_give_no_warning_if_a_correct_answer_wins():
    assert TwoGoldsTask(["aabbc"]).run().warnings == []


@settings(max_examples=10)
@given(st.lists(SIX_VOTES, min_size=1, max_size=4))
def test_curve_is_the_mean_over_all_subsets(table):
    def has_correct_winner(votes):
        return max(filter(None, votes), key=votes.count, default=None) == "a"

    for point in VoteTableTask(table).run().curve:
        subsets = [subset for votes in table for subset in combinations(votes, point.k)]
        assert point.accuracy == pytest.approx(fmean(map(has_correct_winner, subsets)))
        assert point.pass_at_k == pytest.approx(fmean("a" in subset for subset in subsets))
        assert point.all_correct == pytest.approx(fmean(set(subset) == {"a"} for subset in subsets))


def test_curve_from_random_subsets_ends_at_the_accuracy():
    summary = VoteTableTask(["ab" * 15 + "a", "b" * 16 + "a" * 15]).run()

    assert summary.curve[-1].accuracy == pytest.approx(summary.accuracy)
    assert summary.curve[2].accuracy == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (["aaa"] * 30, {"k": 1, "confident": False}),
        (["aa"] * 300, {"k": 1, "confident": True, "saving": 0.5}),
        (["baa"] * 100, {"k": 3, "confident": True, "saving": 0}),
    ],
)
def test_recommendation_is_confident_only_with_enough_items(table, expected):
    recommendation = VoteTableTask(table).run().recommendation
    assert recommendation.model_dump(include=set(expected)) == expected


def test_confusion_matrix_has_the_labels_as_columns():
    task = VoteTableTask(["a", "b", "b", [""]])
    task.labels = ("a", "b")

    rows = [line.split() for line in str(task.run()).splitlines()]

    assert ["gold", "a", "b", "(no", "answer)"] in rows
    assert ["a", "1", "2", "1"] in rows


@pytest.mark.filterwarnings("error::UserWarning")
def test_task_figure_replaces_any_field_that_is_not_reserved():
    figures = {"missing": [1, 2], "stop_flag": 3, "custom": 4}
    task = VoteTableTask(["a"])
    task.findings = lambda: harness.Findings(figures=figures | {"accuracy": 0}, blocks=[])

    summary = task.run()

    assert summary.missing == [1, 2]
    assert json.loads(summary.model_dump_json()).items() >= figures.items()
    assert summary.gate_accuracy == 1
    assert "missing" not in str(summary)


def test_result_models_import_no_rendering_library():
    code = "import sys, harness.results.models; print({'rich', 'pygal'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
