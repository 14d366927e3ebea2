import pytest
from reading import read_reply

from harness import LabelReader

LABELS = ["urgent", "not urgent", "card_lost", "緊急"]


@pytest.mark.parametrize(
    ("reply", "vote"),
    [
        ("not urgent", "not urgent"),
        ("Answer: **Not Urgent**.", "not urgent"),
        ("Urgent. It is no card_lost case.", "urgent"),
        ("This is card lost", "card_lost"),
        ("I would say urgent, not card_lost", "urgent"),
        ("これは緊急です", "緊急"),
        ("**Urgent** — it is no card_lost case.", "urgent"),
        ("Urgent: no card_lost applies.", "urgent"),
        ("The ticket is urgent. It says nothing of card_lost.", "urgent"),
        ("It mentions card_lost. But overall it is urgent.", "urgent"),
        ("## Class\n**Urgent**\n\n## Why\nThe card_lost words are a joke.", "urgent"),
        ('```json\n{\n"class": "urgent",\n"why": "card_lost is a joke"\n}\n```', "urgent"),
        ("Answer: urgent or card_lost", None),
        ("The ticket is urgent, although it opens like card_lost.", "urgent"),
        ("Despite the card_lost words, it is urgent, even if card_lost fits too.", "urgent"),
        ("Answer: Card-Lost", "card_lost"),
        ("It is not really urgent", None),
        ("insurgents", None),
        ("urgent or card_lost", None),
        ("Answer: urgent, card_lost", None),
        ("Answer: urgent, card_lost does not apply", "urgent"),
        ('{"answer": "urgent", "rejected": "card_lost"}', "urgent"),
    ],
)
def test_read_label(reply, vote):
    assert LabelReader(LABELS).read(reply) == vote


@pytest.mark.parametrize("other_labels", [["A", "B", "D"], ["A", "B", "I", "tie"]])
@pytest.mark.parametrize(
    ("reply", "vote"),
    [
        ("Option C works, as wood is a poor conductor and a cheap one.", "C"),
        ("C is correct: it is a mammal.", "C"),
        ("I would give this essay a C.", "C"),
        ("A whale is a mammal, so C.", "C"),
        ("Answer: a mammal, C", "C"),
        ("c", "C"),
        ("a", "A"),
        ("A is better, and has a clear style.", "A"),
        ("It is a mammal.", None),
        ("Answer: A, C", None),
    ],
)
def test_an_article_is_not_a_letter_label(reply, vote, other_labels):
    assert LabelReader(["C", *other_labels]).read(reply) == vote


def test_a_gold_is_matched_to_its_label():
    assert read_reply("Urgent.", "URGENT", answer="label", labels=LABELS) == ("urgent", 1)
