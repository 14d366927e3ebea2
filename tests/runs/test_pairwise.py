import re

import pytest
from helpers import VoteTableTask

import harness
from harness.scorers.pairwise import read_preference
from harness.testing import ScriptedBackend


def run_with_replies(replies):
    return VoteTableTask([[reply] for reply in replies]).run()


def prefer_good_replies(request):
    """Prefer "good" to "bad", and otherwise the reply that comes first."""
    first, second = re.findall(r"<reply-\w+>\n(.*)\n", request.prompt)
    if first == second:
        return "VERDICT: TIE"
    return "VERDICT: B" if "good" in second else "VERDICT: A"


def test_both_orders_are_judged_and_a_disagreement_is_a_tie():
    base = run_with_replies(["bad"] * 8 + ["good", "same", "one"])
    new = run_with_replies(["good"] * 8 + ["bad and long", "same", "other"])
    judge = ScriptedBackend(prefer_good_replies)

    summary = harness.pairwise(base, new, rubric="Good?", backend=judge, temperature=0.5)

    assert [summary.wins, summary.ties, summary.losses] == [8, 2, 1]
    assert summary.win_rate == pytest.approx(9 / 11)
    assert summary.accuracy == pytest.approx(9 / 11)
    assert summary.p_value == pytest.approx(20 / 512)
    assert summary.verdict == "better"
    assert summary.order_consistency == pytest.approx(10 / 11)
    assert summary.longer_win_rate == pytest.approx(8 / 9)
    assert [request.temperature for request in judge.requests] == [0.5] * 22
    assert harness.show(summary).wins == 8


def test_a_pair_without_a_verdict_is_missing_until_it_is_resumed():
    base = run_with_replies(["bad"])
    new = run_with_replies(["good. VERDICT: A"])
    echo = ScriptedBackend(lambda request: request.prompt)
    summary = harness.pairwise(base, new, rubric="Good?", backend=echo)
    assert not summary.complete
    assert harness.resume(summary, backend=ScriptedBackend(prefer_good_replies)).wins == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("VERDICT: A", "A"),
        ("**Verdict:** Reply B, because it is shorter", "B"),
        ("VERDICT: A\nOn reflection:\nVERDICT: tie.", "TIE"),
        ("VERDICT: b", "B"),
        ("VERDICT: A or B", None),
        ("My verdict: a difficult call", None),
        ("VERDICT: Both", None),
        ("A is better", None),
    ],
)
def test_reading_a_preference(text, expected):
    assert read_preference(text) == expected
