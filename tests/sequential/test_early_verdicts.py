"""`run --against` and `run --precision`."""

from functools import cache
from pathlib import Path

import pytest
from helpers import to_jsonl, write_file

import harness
from harness import InputError


@cache
def build_base_run_file(models_type):
    return Path(models_type().run("base-60").run).read_bytes()


@pytest.fixture
def base(models):
    return harness.show(write_file("base.db", build_base_run_file(type(models))))


@pytest.mark.parametrize(
    ("model", "verdict"), [("new-90", "better"), ("new-30", "worse"), ("new-60", "equivalent")]
)
def test_run_stops_at_a_verdict_that_show_and_compare_repeat(models, base, model, verdict):
    summary = models.run(model, against=base, margin=0.05)
    comparison = summary.comparison
    assert comparison.verdict == verdict
    assert summary.complete
    assert summary.items == 400
    assert summary.items_done == summary.early_stop.items == comparison.items
    assert comparison.items <= summary.calls < 200
    assert f"after {comparison.items} of 400 items" in str(summary)
    assert harness.compare(base, summary) == comparison
    Path(base.run).unlink()
    assert harness.show(summary).model_dump() == summary.model_dump()


def test_stopped_run_has_a_wider_interval_than_a_fixed_sample_of_its_items(models, base):
    stopped = models.run("new-90", against=base)
    fixed = models.run("new-90", limit=stopped.items_done)
    assert stopped.accuracy == fixed.accuracy
    assert stopped.interval[0] < fixed.interval[0]
    assert "anytime-valid" in harness.compare(stopped, base).test


def test_decision_does_not_depend_on_the_order_of_arrival(models, base):
    ordered = models.run("new-75", against=base, concurrency=1)
    models.max_delay = 40
    unordered = models.run("new-75", against=base, concurrency=32)
    assert unordered.calls > ordered.calls == ordered.items_done
    assert unordered.items_done == ordered.items_done
    assert unordered.interval == ordered.interval
    assert unordered.comparison.interval == ordered.comparison.interval


def test_run_uses_whole_groups(models, create_task):
    task = create_task(group_size=4)
    summary = models.run("new-100", task, against=models.run("base-30", task))
    assert summary.comparison.verdict == "better"
    assert summary.items_done == 4 * summary.groups < 400


def test_base_can_be_a_brief_export(models, base):
    export = write_file("base.jsonl", to_jsonl(harness.export(base, detail="brief")))
    assert models.run("new-90", against=export).comparison.verdict == "better"


def test_run_that_uses_all_items_is_undecided(models, base):
    summary = models.run("new-61", against=base)
    assert summary.comparison.verdict == "undecided"
    assert summary.early_stop is None
    assert summary.items_done == 400


def test_items_that_the_base_lacks_are_left_out_of_the_verdict(models):
    summary = models.run("new-90", against=models.run("base-60", limit=200))
    assert summary.comparison.verdict == "better"
    assert summary.comparison.added == 200


def test_resume_takes_the_other_items_without_paying_twice(models, base):
    resumed = models.resume(models.run("new-90", against=base, fail_if_worse=0))
    assert resumed.items_done == models.call_counts["new-90"] == 400
    assert resumed.early_stop is None
    assert resumed.comparison.items == 400
    assert harness.compare(base, resumed).test == "exact McNemar"


def test_resume_after_a_budget_stop_continues_to_the_same_verdict(models, base):
    expected = models.run("new-75", against=base)
    stopped = models.run("other-75", against=base, fail_if_worse=0, max_calls=20)
    assert not stopped.complete
    assert stopped.comparison.verdict == "undecided"
    assert stopped.comparison.gate is None
    resumed = models.resume(stopped, max_calls=400)
    assert resumed.comparison.verdict == "better"
    assert resumed.items_done == expected.items_done


def test_rescore_keeps_the_early_stop_and_the_comparison(models, base, create_task):
    summary = models.run("new-90", against=base)
    rescored = harness.rescore(summary, task=create_task())
    assert rescored.early_stop == summary.early_stop
    assert rescored.comparison.interval == summary.comparison.interval


def test_gate_with_a_margin_continues_until_it_is_decided(models, base):
    without_gate = models.run("new-30", against=base)
    with_gate = models.run("new-30", against=base, fail_if_worse=0.15)
    assert with_gate.gate_failed
    assert with_gate.items_done > without_gate.items_done
    with pytest.raises(InputError, match="do not decide"):
        harness.compare(base, without_gate, fail_if_worse=0.15)


def test_gate_margin_is_the_default_margin_of_equivalence(models, base):
    summary = models.run("new-60", against=base, fail_if_worse=0.05)
    assert summary.comparison.verdict == "equivalent"
    assert not summary.gate_failed


def test_failed_items_count_against_the_gate_and_not_for_a_verdict(models, base):
    def fail_wrong_answers(model, prompt):
        return prompt in wrong_ids and harness.Transient("overloaded")

    wrong_ids = {item["id"] for item in harness.export(models.run("new-40")) if not item["score"]}
    models.get_error = fail_wrong_answers
    summary = models.run("new-40", against=base, fail_if_worse=0, retries=0, max_missing=0.9)
    assert summary.comparison.verdict == "undecided"
    assert summary.gate_failed


def test_early_verdict_combines_with_adaptive_sampling_and_reuse(models, base):
    first = models.run("new-90", against=base, n=9, stop="adaptive", concurrency=1)
    call_count = models.call_counts["new-90"]
    second = models.run("new-90", against=base, n=9, stop="adaptive", concurrency=1, reuse=first)
    assert first.samples_saved == 6 * first.items_done
    assert second.comparison.interval == first.comparison.interval
    assert models.call_counts["new-90"] == call_count


def test_precision_stops_at_the_half_width(models):
    summary = models.run("new-80", precision=0.12)
    lower, upper = summary.interval
    assert summary.early_stop.reason == "precision"
    assert 0.11 < max(summary.accuracy - lower, upper - summary.accuracy) <= 0.12
    assert summary.items_done < models.resume(summary, precision=0.1).items_done < 400


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"against": "absent.db"}, "absent.db"),
        ({"against": "base.db", "precision": 0.1}, "not both"),
        ({"against": "base.db", "batch": True}, "--batch"),
        ({"against": "base.db", "limit": 50, "fail_if_worse": 0}, "350 items that this run lacks"),
        ({"against": "base.db", "fail_if_worse": 0.999}, "cannot detect any drop"),
        ({"fail_if_worse": 0}, "--against"),
        ({"precision": 3}, "precision"),
    ],
)
def test_bad_input_is_refused_before_any_call(models, base, settings, message):
    with pytest.raises(InputError, match=message):
        models.run("new-90", out="new.db", **settings)
    assert models.call_counts["new-90"] == 0
    assert not Path("new.db").exists()


@pytest.mark.parametrize(
    ("settings", "message"), [({"max_calls": 9}, "no score"), ({"precision": 0.2}, "stopped early")]
)
def test_base_without_all_scores_is_refused(models, settings, message):
    with pytest.raises(InputError, match=message):
        models.run("new-90", against=models.run("base-60", **settings))


def test_export_of_a_stopped_run_is_compared_with_the_same_test(models, base):
    summary = models.run("new-90", against=base)
    export = write_file("new.jsonl", to_jsonl(harness.export(summary, detail="brief")))
    assert harness.compare(base, export).interval == summary.comparison.interval


def test_resume_replaces_one_rule_by_the_other(models, base):
    compared = models.resume(models.run("new-90", precision=0.3), against=base, fail_if_worse=0)
    assert compared.comparison.verdict == "better"
    assert models.resume(compared, precision=0.1).early_stop.reason == "precision"
