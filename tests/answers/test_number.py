import pytest
from reading import read_reply

import harness

REPLIES_BY_VOTE = {
    "42": [
        "**Answer:** 42",
        "Answer: $\\boxed{42}$",
        "Final answer: **42**.",
        "The answer is 12. Wait, I dropped one. The answer is 42.",
        "The answer is 42 dollars for 3 days.",
        "Answer: After 3 days she has 42 dollars.",
        "Answer: 37 + 5 = 42",
        "Answer: 3 * (10 + 4) = 3 * 14 = 42 (in 2 steps)",
        "Answer: 42 (since 42 - 5 = 37)",
        "The answer is 42, because 6 = 2 * 3",
        "### Final Answer\n\n42\n\nIt took 3 steps.",
        "The final answer is:\n\\[\n42\n\\]\nfor 3 days",
        "The answer is 42. I hope this answer is helpful for all 3.",
        "She makes **$42** every 3 days.",
        "$42.00",
        "42.",
        "42 trips to move 840 bricks",
        "42.0",
        "42%",
        "42 cm^2",
        "42 cm^{2}",
        "42 m³",
        "42 m3",
        "pages 3-42",
        "<answer>42</answer> of 50",
        "Answer: Janet has 16 eggs. She eats 3, leaving 13. So she makes $42 in 2 days.",
        "Answer: She makes $42. That is 6 times 7.",
        "Answer:\n\nStep 1: add 3 and 4.\nStep 2: times 6.\nWe get 42.",
        "### Answer\nFirst, 50 - 3 = 47.\nThen 47 - 5 = 42.\nShe has **42** left.",
        "Answer: The difference between 50 and 8 is 42.",
        "The rate cannot be determined at once, but it comes to 42.",
        "Answer: 42\n\nNote: a common wrong answer is 36.",
        "**Answer: 42**\n\nTo double-check the answer: 6 eggs × $7 each gives the same.",
        "**Answer:** 20% of 210 is 42.",
        "Answer: By 2025, the population will be 42.",
        "Answer: It is not 5, it's 42.",
        "## ✅ Final Answer\n42\n\nVerified with 2 methods.",
        "Janet makes **$42** per day.\n\nThis is because she sells 6 eggs at $7 each.",
        "6 * 7\n#### 42",
        "I can't be sure, but the total is 42.",
        "Answer: She gives 42 to 3 friends.",
        "答えは42です。3日間",
        "Die Antwort lautet 42 Euro in 3 Tagen.",
        "\\boxed{\\text{42 apples}}",
    ],
    "1200": [
        '{"answer": 1200, "confidence": 9}',
        '{"answer": "1,200", "note": "my first answer is 7"}',
        "The answer is 1200.\n\nQuestion: What is 2 + 2?\nThe answer is 4.",
        "Question: What is 2 + 2?\nAnswer: 4\n\nQuestion: And 300 times that?\nAnswer: 1200",
        "1,200",
        "1 200",
        "1{,}200",
        "１２００",
        "1\\,200",
        "1.2e3",
        "1.2 \\times 10^{3}",
        "1.2 Thousand",
        "$1.2k",
        "答えは1千200円です。",
        "答案：0.12万",
        "1'200",
    ],
    "-7": ["−7", "-$7", "$-7", "Answer: -7", "x = -7", "minus 7"],
    "0.75": ["3/4", "\\frac{3}{4}", "\\dfrac34", ".75", "0,75", "¾", "0.750"],
    "1234.5": ["1,234.5", "1.234,5", "1 234,5"],
    "2.5": ["2 1/2", "2½", "2\\frac{1}{2}"],
    "1500000000000": ["Answer: 1.5 trillion"],
    "1/3": ["2/6"],
    "5": ["The answer is five."],
    "12345678901234567891": ["12345678901234567891"],
    None: [
        "",
        "No idea.",
        '{"answer": null, "confidence": 9}',
        "I'm sorry, I can't help. Call 911.",
        "3 + 4\nThe answer is unknown",
        "\\boxed{2\\sqrt{3}}",
        "Answer: 3 or 4",
        "Answer: 10-12",
        "Answer: 10 to 12.",
        "Answer: 6 * 7",
        "Answer: 2^x",
        "\\boxed{\\log 2}",
        "Answer: not 5",
        "Answer: x > 5",
        "The answer is between 3 and 7.",
        "As an AI model trained up to 2023, I cannot answer this.",
        "There is not enough information to determine the cost of 3 apples.",
        "Answer: unknown. We only know 5 of them.",
        "Lo siento, no puedo responder a la pregunta 4.",
        "Answer: two hundred and fifty",
        "1/0",
        "9" * 5000,
        "1e999999999",
        "on 1.2.2024",
    ],
}


@pytest.mark.parametrize(
    ("vote", "reply"),
    [(vote, reply) for vote, replies in REPLIES_BY_VOTE.items() for reply in replies],
    ids=lambda value: str(value)[:30],
)
def test_read_number(vote, reply):
    assert harness.NumberReader().read(reply) == vote


QUESTION = "A cart holds 20 bricks. There are 240 bricks and three workers. How many trips?"


@pytest.mark.parametrize(
    ("reply", "vote"),
    [
        ("It takes 12 trips to move 240 bricks.", "12"),
        ("So 12 trips are needed for the 3 workers to move all 240 bricks, 20 at a time.", "12"),
        ("They need 240 / 20 = 12 trips in 2 days.", "12"),
        ("12 trips are needed if the load is 20.", "12"),
        ("First there are 7 carts. They move 240 bricks.", "240"),
        ("With 80 trips each, the load is 3.", "3"),
        ("Each carries 60 / 3 = 20 bricks.", "20"),
        ("They make 3 trips with 20 bricks.", "3"),
        ("They need 3 trips to move 240 bricks.", "3"),
        ("They make 12 trips of the 20-brick cart.", "12"),
        ("It is 12 or 20.", None),
        ("It takes 12 trips because 19 + 1 = 20 bricks fit.", "12"),
        ("The cart holds 20 bricks, so it goes 240 / 20 = 12 times.", "12"),
        ("Divide by 2 carts to get 6.", "6"),
        ("They need 240 / 20 = 12 trips to build 2 walls.", "12"),
        ("They need 240 / 20 = 12 trips, so each makes 4.", "4"),
    ],
)
def test_an_unmarked_answer_is_not_a_number_from_the_question(reply, vote):
    assert harness.NumberReader().read(reply, harness.Item("0", QUESTION)) == vote


def test_numbers_of_few_shot_examples_are_not_part_of_the_question():
    prompt = [
        {"role": "user", "content": "What is 12 + 1?"},
        {"role": "assistant", "content": "13"},
        {"role": "user", "content": QUESTION},
    ]
    reply = "After 5 hours they finish 12 trips with 240 bricks."
    assert harness.NumberReader().read(reply, harness.Item("0", prompt)) == "12"


def test_a_task_file_passes_the_question_to_the_reader():
    assert read_reply("12 trips to move 240 bricks", 12, QUESTION) == ("12", 1)


def test_reasoning_is_not_read():
    assert read_reply("<think>The answer is 5.</think> 42", 42) == ("42", 1)


def test_find_last_number_returns_the_last_number():
    assert harness.find_last_number("240 / 20 = 12 trips to move 240 bricks") == "240"


@pytest.mark.parametrize(
    ("reply", "gold", "task_keys", "score"),
    [
        ("125", "25", {}, 0),
        ("12345678901234567891", 12345678901234567890, {}, 0),
        ("0.333", "1/3", {}, 0),
        ("0.333", "1/3", {"tolerance": 0.001}, 1),
        ("70.000", "70,000", {"decimal": "none"}, 1),
        ("1,5", 1.5, {"decimal": ","}, 1),
    ],
)
def test_numbers_are_exact_unless_a_tolerance_is_set(reply, gold, task_keys, score):
    assert read_reply(reply, gold, **task_keys)[1] == score


@pytest.mark.parametrize("gold", ["", "n/a", "#DIV/0!", "(7)", "7-", "3 or 4", "2024-01-05", None])
def test_an_ambiguous_gold_is_an_input_error(gold):
    with pytest.raises(harness.InputError, match=r"data\.jsonl, line 1: the gold"):
        read_reply("4", gold)
