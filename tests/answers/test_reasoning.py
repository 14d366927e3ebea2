import pytest

from harness.answers.reasoning import strip_reasoning


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>it may be 5</think> 42", " 42"),
        ("\n<thinking>5</thinking>\n42", "\n42"),
        ("[THINK]The answer is 5[/THINK]42", "42"),
        ("so the answer is 5</think>42", "42"),
        ("so it is 5 </think> the answer is 42", " the answer is 42"),
        ("an open ``` fence, then 5\n</think>\n42", "\n42"),
        ("<think>it is 5", ""),
        ("42\n<think>or is it 5", "42\n"),
        ("<think>5</think>42<think>6</think>", "42"),
        ("<think>I end with `</think>`, so 5</think>42", "42"),
        ("<think>5</think>The <think> tag is 42", "The <think> tag is 42"),
    ],
)
def test_reasoning_is_removed(reply, expected):
    assert strip_reasoning(reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "I think it is 42.",
        "The model writes <think> before it reasons. Answer: 42",
        "Use the `<think>` tag. Answer: 42",
        "<think> tags hold reasoning. Answer: 42",
        "Answer: 42. Reasoning ends at the </think> token.",
        "Answer: 42. It stands between <think> and </think> in a reply.",
        "Answer: 42. The form is <think>...</think> as usual.",
        "Answer: 42. Write `<think>steps</think>` first.",
        'Split on "</think>" to get 42.',
        "Answer: <think>",
        "Example:\n```\n<think>\nsteps\n</think>\n```\nAnswer: 42",
    ],
)
def test_a_mentioned_tag_is_kept(reply):
    assert strip_reasoning(reply) == reply
