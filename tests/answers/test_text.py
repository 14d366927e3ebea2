import pytest
from reading import read_reply

from harness import Item
from harness.answers.text import TextReader

QUESTION_WITH_OPTIONS = "Which city?\nOptions:\n(A) Rome\n(B) Paris\n(C) Plan A"


@pytest.mark.parametrize(
    ("reply", "gold", "score"),
    [
        ('The answer is "**Paris**".', "paris", 1),
        ("Thinking.\nＮＹＣ", ["New York", "NYC"], 1),
        ("So the answer is (B) 12/25/1937.", "(B)", 1),
        ("Answer: Paris\n\nThe answer is based on the census.", "Paris", 1),
        ("*Answer: Paris*", "Paris", 1),
        ("Answer:\n- Paris", "Paris", 1),
        ("> **Answer:**\n> Paris", "Paris", 1),
        ("```\nParis\n```", "Paris", 1),
        ('{"answer": "Paris"}', "Paris", 1),
        ("The answer is Paris. It lies on the Seine.", "Paris", 1),
        ("The answer is St. Louis.", "St. Louis", 1),
        ("Parisian", "Paris", 0),
        ("C", "C++", 0),
        ('{"answer": "Paris", "confidence": 0.9}', "Paris", 1),
        ("Answer: B", "(B)", 1),
        ("Answer: (B) Paris", "(B) Paris", 1),
        ("Answer: (A) Paris", "(B) Paris", 0),
    ],
)
def test_score_text(reply, gold, score):
    assert read_reply(reply, gold, answer="text")[1] == score


@pytest.mark.parametrize("gold", ["(b)", "paris", ""])
@pytest.mark.parametrize(
    ("question", "reply", "vote"),
    [
        (QUESTION_WITH_OPTIONS, "So it must be (B).", "(b)"),
        (QUESTION_WITH_OPTIONS, "Answer: B", "(b)"),
        (QUESTION_WITH_OPTIONS, "Answer: Plan A", "plan a"),
        ("Which city?", "Answer: (B) Paris", "(b)"),
        ("Which plan?", "Answer: Plan B", "plan b"),
    ],
)
def test_the_vote_does_not_depend_on_the_gold(question, reply, vote, gold):
    assert TextReader().read(reply, Item("0", question, gold)) == vote
