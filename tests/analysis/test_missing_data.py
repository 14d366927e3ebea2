"""Missing data is never a wrong answer and never passes a gate, in any command."""

import pytest
from helpers import to_jsonl, write_file

import harness
from harness.testing import ScriptedBackend

ITEM_COUNT = 40
pytestmark = pytest.mark.parametrize("cause", ["failed", "unjudged"])


class JudgedTask(harness.Task):
    judge = {}  # noqa: RUF012

    def items(self):
        return [harness.Item(str(index), f"question {index}") for index in range(ITEM_COUNT)]

    async def sample(self, item, ask):
        verdict = await ask(await ask(item.prompt), judge=True)
        return harness.Outcome(score={"correct": 1.0, "wrong": 0.0}.get(verdict))


def run_with_missing_items(cause, missing_count, wrong_count=0, **settings):
    """Run a task whose first items lack their first sample, and whose last items are wrong."""

    def generate_reply(request):
        index = int(request.item)
        if index < missing_count and request.sample == 0:
            if cause == "failed":
                raise harness.BackendError("internal server error")
            return "no verdict"
        return "wrong" if index >= ITEM_COUNT - wrong_count else "correct"

    judge = {"backend": ScriptedBackend(lambda request: request.messages[-1]["content"])}
    backend = ScriptedBackend(generate_reply)
    return harness.run(JudgedTask(), backend=backend, judge=judge, retries=0, **settings)


def export_run(run_path):
    return write_file("export.jsonl", to_jsonl(harness.export(run_path, detail="brief")))


@pytest.mark.parametrize("n", [1, 2])
def test_run_with_a_missing_sample_has_no_accuracy(cause, n):
    summary = run_with_missing_items(cause, missing_count=2, n=n)

    assert not summary.complete
    assert summary.accuracy is None
    assert summary.gate_accuracy is None
    assert "--max-missing 0.05" in summary.stopped
    assert [record["score"] for record in harness.export(summary.run)][:3] == [None, None, 1]


def test_accuracy_within_max_missing_has_a_worst_and_best_case(cause):
    summary = run_with_missing_items(cause, missing_count=4, wrong_count=9, max_missing=0.1)

    assert not summary.complete
    assert summary.accuracy == 27 / 36
    assert summary.missing.model_dump() == {
        "items": 4,
        "share": 0.1,
        "worst_accuracy": 27 / 40,
        "best_accuracy": 31 / 40,
    }
    assert summary.gate_accuracy == 27 / 40
    assert "worst case 67.5%, best case 77.5%" in str(summary)


def test_accuracy_is_withheld_beyond_max_missing(cause):
    assert run_with_missing_items(cause, missing_count=5, max_missing=0.1).accuracy is None


def test_compare_rejects_missing_items_beyond_max_missing(cause):
    base = run_with_missing_items(cause, missing_count=0).run
    new = run_with_missing_items(cause, missing_count=4).run

    for reference in (new, export_run(new)):
        with pytest.raises(harness.InputError, match=r"(?s)4 of 40 .* --max-missing 0\.1$"):
            harness.compare(base, reference, max_missing=0.05)


def test_gate_uses_the_worst_case_for_a_run_and_for_its_export(cause):
    base = run_with_missing_items(cause, missing_count=0).run
    new = run_with_missing_items(cause, missing_count=6).run

    for reference in (new, export_run(new)):
        comparison = harness.compare(base, reference, fail_if_worse=0, max_missing=0.15)
        assert comparison.items == 34
        assert comparison.verdict == "undecided"
        assert comparison.missing.worst_difference == -0.15
        assert comparison.missing.best_difference == 0
        assert comparison.gate.failed


def test_missing_base_item_counts_as_correct_in_the_worst_case(cause):
    base = run_with_missing_items(cause, missing_count=4).run
    new = run_with_missing_items(cause, missing_count=0, wrong_count=ITEM_COUNT).run

    missing = harness.compare(base, new, max_missing=0.1).missing

    assert missing.worst_difference == -1
    assert missing.best_difference == -0.9
