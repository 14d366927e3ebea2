"""Self-corrections and closing offers, which every reader of prose handles alike."""

import pytest

from harness import Item, LabelReader, NumberReader
from harness.answers.choice import ChoiceReader
from harness.answers.symbolic import MathReader
from harness.answers.text import TextReader

ITEM = Item("0", "?", choices=["copper", "glass", "rubber", "wood"])
# A reader, then two answers, each as it is written and as a vote.
READER_CASES = [
    (NumberReader(), ("4", "4"), ("6", "6")),
    (ChoiceReader(), ("B", "B"), ("C", "C")),
    (LabelReader(["spam", "ham"]), ("spam", "spam"), ("ham", "ham")),
    (TextReader(), ("Paris", "paris"), ("Lyon", "lyon")),
    (MathReader(), ("$x + 1$", "x + 1"), ("$x - 1$", "x - 1")),
]
for_each_reader = pytest.mark.parametrize(("reader", "first", "second"), READER_CASES)


@for_each_reader
@pytest.mark.parametrize(
    "template",
    [
        "The answer is {0}. Wait, that is wrong, it is {1}",
        "The answer is {0}. Wait, it's {1}.",
        "The answer is {0}... no wait, I meant {1}!",
        "The answer is {0}, sorry, make that {1}.",
        "Some reasoning.\n**Answer:** {0}\n\nActually, no. It should be {1}, not {0}.",
        "\\boxed{{{0}}}\n\nHmm, wait, that's not right. It is {1}.",
        "Answer: {0}\nLet me check the steps. Oops, I made a mistake. It is {1}.",
        "Answer: {0}\n\n**Correction:** it is {1}",
        "{0}. Actually, it is {1}.",
        "Answer: {0}. Wait, it is {1}. Let me know if you want more.",
    ],
)
def test_correction_replaces_the_answer(reader, first, second, template):
    assert reader.read(template.format(first[0], second[0]), ITEM) == second[1]


@for_each_reader
@pytest.mark.parametrize(
    "template",
    [
        "Answer: {0}\nWait, let me check. Some would say {1}, but the check passes.",
        "Answer: {0}\nWait, it is correct.",
        "Answer: {0}\nActually, it is a close call against {1}.",
        "Answer: {0}\nWait, it is not {1}.",
        "Answer: {0}\nCould it be {1}? Suppose so. Wait, that is wrong, it breaks a rule.",
        "Answer: {0}\nI made a mistake when I wrote {1} above, but the result stands.",
        'Answer: {0}\nThe customer wrote "Sorry, my mistake" before {1}.',
        "Answer: {0}\nCorrection: She goes to school.",
        "Answer: {1}\nWait, that is wrong.\nAnswer: {0}",
    ],
)
def test_check_or_remark_keeps_the_answer(reader, first, second, template):
    assert reader.read(template.format(first[0], second[0]), ITEM) == first[1]


@for_each_reader
def test_retracted_answer_casts_no_vote(reader, first, second):
    assert reader.read(f"The answer is {first[0]}. Wait, that is wrong.", ITEM) is None


@for_each_reader
@pytest.mark.parametrize(
    "offer",
    [
        " Let me know if you want {} more examples",
        "\n\nWould you like to see why it is not {}?",
        "\nI hope this helps! Feel free to ask about {}. 😊",
        "\n\n*If you expected {}, just ask.*",
        "\nI can also explain {} in detail.",
    ],
)
def test_closing_offer_is_not_read(reader, first, second, offer):
    assert reader.read(f"{first[0]}.{offer.format(second[0])}", ITEM) == first[1]


@pytest.mark.parametrize(
    "reply",
    [
        "Each costs $10. If you want 3 pizzas, you need $30.",
        "Each costs $10. I hope this helps, you need $30.",
        "Each costs $10. Let me know if you disagree, but the answer is 30.",
        "Each costs $10. I can buy three for $30.",
        "The answer is 20. Wait… 30",
        "Let me know if 30 is right.",
        "The answer is 20. Sorry, that's wrong. She needs 3 * 10 = 30 dollars.",
    ],
)
def test_final_sentence_with_the_result_is_read(reply):
    assert NumberReader().read(reply) == "30"


@pytest.mark.parametrize(
    "reply", ["No. Actually, it is Canberra.", "No, sorry, that is wrong. It is Canberra."]
)
def test_correction_of_the_question_keeps_the_answer(reply):
    assert LabelReader(["yes", "no"]).read(reply) == "no"


@pytest.mark.parametrize("sentence", ["Let me know soon", "Sorry, I made a mistake"])
def test_translated_sentence_is_the_answer(sentence):
    assert TextReader().read(f"In English:\n{sentence}.", ITEM) == sentence.lower()
