"""Checking a judge against labels."""

from collections import Counter

import judge_correction
import pytest
from helpers import get_public_data, to_jsonl, write_file, write_task

import harness
from harness.analysis.prediction_powered import compute_corrected_accuracy
from harness.api.reading import calibrate
from harness.testing import ScriptedBackend


def run_judged_task(item_count=40, scale=1):
    """Half of the replies are good, and the judge also passes half of the bad ones."""

    def generate_reply(prompt):
        return ["good", "good", "subtly bad", "clearly bad"][int(prompt) % 4]

    def judge_reply(prompt):
        verdicts = ("FAIL", "PASS") if scale == 1 else (0, scale)
        return f"I read it.\nVERDICT: {verdicts['clearly bad' not in prompt]}"

    rows = [{"q": index, "a": "reference"} for index in range(item_count)]
    task = write_task(rows, answer="judge", judge={"rubric": "Helpful?", "scale": scale})
    return harness.run(task, backend=generate_reply, judge={"backend": judge_reply})


def write_labels(labels):
    rows = [f"{item_id},{label}" for item_id, label in labels]
    return write_file("labels.csv", "\n".join(["id,label", *rows]))


def test_calibrate_reports_agreement_and_corrects_the_bias():
    labels = enumerate(["pass", "Yes", "fail", "0"] * 5 + [""])

    result = calibrate(run_judged_task(), write_labels(labels))

    assert result.labelled == 20
    assert result.agreement == 0.75
    assert result.kappa == 0.5
    assert result.confusion == {"pass": {"pass": 10, "fail": 0}, "fail": {"pass": 5, "fail": 5}}
    assert [item.id for item in result.disagreements] == ["2", "6", "10", "14", "18"]
    assert result.disagreements[0].reason.startswith("I read it.")
    assert result.judge_accuracy == 0.75
    assert result.corrected_accuracy == pytest.approx(0.5)
    assert "kappa 0.500" in str(result)


def test_labels_may_use_the_judges_scale():
    result = calibrate(run_judged_task(4, scale=5), write_labels(enumerate([5, 4, 1, 0])))

    assert result.label_accuracy == 0.5
    assert result.corrected_accuracy == pytest.approx(0.5)


def test_sheet_hides_the_verdicts_and_can_be_read_back():
    summary = run_judged_task()

    sheet = list(harness.export(summary, sample=10))

    assert list(sheet[0]) == ["id", "prompt", "reply", "gold", "label"]
    assert [row["id"] for row in sheet] != [str(index) for index in range(10)]
    assert list(harness.export(summary, sample=20))[:10] == sheet
    labelled_sheet = to_jsonl(row | {"label": row["reply"] == "good"} for row in sheet)
    assert calibrate(summary, write_file("sheet.jsonl", labelled_sheet)).labelled == 10


@pytest.mark.parametrize(
    ("labels", "expected_message"),
    [
        ([(0, "maybe")], "line 2: the label 'maybe'"),
        ([(0, 3)], "from 0 to 1"),
        ([(0, "pass"), (0, "fail")], "repeated id '0'"),
        ([(99, "pass")], "no item '99'"),
        ([(0, "pass"), (1, "")], "at least 3"),
    ],
)
def test_invalid_labels_are_rejected(labels, expected_message):
    with pytest.raises(harness.InputError, match=expected_message):
        calibrate(run_judged_task(4), write_labels(labels))


def test_corrected_interval_covers_the_truth_and_is_narrower_than_the_labels():
    rates = judge_correction.measure_correction("lenient", 0.7, label_count=150, trial_count=400)

    assert rates["coverage"] >= 0.93
    assert rates["corrected width"] < 0.85 * rates["width of the labels alone"]


def test_suggested_number_of_labels_halves_the_interval():
    labels = [1.0] * 7 + [0.0] * 3
    scores = [1.0] * 8 + [0.0] * 2
    all_scores = Counter({(1.0, 1): 8000, (0.0, 1): 2000})
    before = compute_corrected_accuracy(labels * 15, scores * 15, all_scores)

    repeat_count = 15 + before.labels_to_halve // 10
    after = compute_corrected_accuracy(labels * repeat_count, scores * repeat_count, all_scores)

    width_before = before.interval[1] - before.interval[0]
    assert after.interval[1] - after.interval[0] == pytest.approx(width_before / 2, rel=0.05)


@pytest.mark.integration
def test_kappa_of_recorded_gpt_4_verdicts_on_llmbar():
    verdicts = {
        row["index"]: row
        for row in harness.read_table(get_public_data("llmbar") / "judge_verdicts.jsonl.gz")
        if (row["subset"], row["judge"]) == ("natural", "GPT-4")
    }

    def replay_verdict(request):
        prefers_first_output = verdicts[int(request.item)]["original"]["winner"] == "1"
        return "VERDICT: PASS" if prefers_first_output else "VERDICT: FAIL"

    rows = [{"q": index, "a": "reference"} for index in range(len(verdicts))]
    task = write_task(rows, answer="judge", judge={"rubric": "The first output is better."})
    judge = {"backend": ScriptedBackend(replay_verdict)}
    summary = harness.run(task, backend=lambda prompt: "the first output", judge=judge)
    labels = write_labels((index, row["label"] == 1) for index, row in verdicts.items())

    assert calibrate(summary, labels).kappa == pytest.approx(0.898, abs=0.0005)
