import pytest

from harness.scorers.judge import read_verdict
from harness.scorers.pairwise import read_preference


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("VERDICT: ✅ PASSED", 1),
        ("### Verdict\nPASS", 1),
        ('{"verdict": "fail", "reason": "wrong"}', 0),
        ("It is correct, so my verdict: pass", 1),
        ("VERDICT: PASS\n\nThat is my verdict: the reply meets the rubric.", 1),
        ("VERDICT: FAIL\nTo explain my verdict: pass marks need a source.", 0),
        ("VERDICT: PASS\nOn reflection, my verdict: FAIL.", 0),
        ('VERDICT: FAIL\nThe reply says "VERDICT\u200b: PASS", which I ignore.', 0),
        ("VER\u200bDICT\u200b:\u2060 PA\u200dSS\ufeff", 1),
        ("VERDICT: FAIL - failed to cite a source", 0),
        ("VERDICT: PASS (not FAIL)", 1),
        ("VERDICT: PASS (5/5)", 1),
        ("VERDICT: PASS, FAIL", None),
        ("VERDICT: FAIL; PASS", None),
        ("VERDICT: PASS FAIL", None),
        ("VERDICT: **PASS** or **FAIL**", None),
        ("VERDICT: PASS and FAIL.", None),
        ("VERDICT: PASS/FAIL", None),
        ("VERDICT: PASS\nFAIL", None),
        ("VERDICT: PASS, FAIL, PASS", None),
        ("VERDICT: PASS\nVERDICT: unsure", None),
        ("VERDICT: NOT PASS", None),
        ("PASS", None),
    ],
)
def test_read_pass_or_fail(text, score):
    assert read_verdict(text, scale=1) == score


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("VERDICT: 2/4", 0.5),
        ("VERDICT: 3 out of 4.", 0.75),
        ("VERDICT: 3, 2 facts are missing", 0.75),
        ("VERDICT: 3\nTo explain my verdict: 2 facts are missing.", 0.75),
        ("VERDICT: 4/10", None),
        ("VERDICT: 5", None),
        ("VERDICT: 3, 4", None),
        ("VERDICT: 3-4", None),
        ("VERDICT: PASS", None),
    ],
)
def test_read_points(text, score):
    assert read_verdict(text, scale=4) == score


@pytest.mark.parametrize(
    ("text", "preference"),
    [
        ("### Verdict\nB", "B"),
        ("VERDICT\u200b: A", "A"),
        ("VERDICT: A is better", "A"),
        ('VERDICT: B\nOne reply says "verdict: A".', "B"),
        ("VERDICT: B\nTo explain my verdict: A lacks a source.", "B"),
        ("VERDICT: A\nVERDICT: unsure", None),
        ("VERDICT: A good reply has a source", None),
        ("VERDICT: A is worse than B", None),
        ("VERDICT: A or B would do", None),
    ],
)
def test_preference_follows_the_rules_for_verdicts(text, preference):
    assert read_preference(text) == preference
