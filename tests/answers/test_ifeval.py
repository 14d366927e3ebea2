import pytest
from harness.tasks.benchmarks.ifeval import IFEval, check_instructions
from harness.tasks.benchmarks.ifeval.checkers import CHECKERS
from helpers import get_public_data, to_jsonl, write_file

import harness
from harness.testing import ScriptedBackend

ENGLISH = "the weather is very nice today, and we are going for a walk"
GERMAN = "das wetter ist heute sehr schön, und wir gehen spazieren"
# Each instruction's arguments, a reply that follows it, and a reply that does not.
CASES = {
    "change_case:capital_word_frequency": (
        {"capital_relation": "at least", "capital_frequency": 2},
        "A WELL-KNOWN fact",
        "a WELL-KNOWN Fact",
    ),
    "change_case:english_capital": ({}, ENGLISH.upper(), GERMAN.upper()),
    "change_case:english_lowercase": ({}, ENGLISH, ENGLISH.capitalize()),
    "combination:repeat_prompt": ({"prompt_to_repeat": "Say hi."}, "say hi. Hi", "Hi. Say hi."),
    "combination:two_responses": ({}, "a\n******\nb", "a\n******\na"),
    "detectable_content:number_placeholders": ({"num_placeholders": 2}, "[a] [b]", "[a] b]"),
    "detectable_content:postscript": ({"postscript_marker": "P.S."}, "Hi\np. s. Bye", "Hi\nPS"),
    "detectable_format:constrained_response": ({}, "My answer is no.", "No."),
    "detectable_format:json_format": ({}, '```json\n{"a": 1}\n```', 'Here: {"a": 1}'),
    "detectable_format:multiple_sections": (
        {"section_spliter": "Part", "num_sections": 2},
        "Part 1 a Part 2 b",
        "Part 1 a Part two",
    ),
    "detectable_format:number_bullet_lists": ({"num_bullets": 2}, "* a\n- b\n**c**", "* a"),
    "detectable_format:number_highlighted_sections": (
        {"num_highlights": 2},
        "*a* and **b**",
        "**a** and * *",
    ),
    "detectable_format:title": ({}, "<<Title>>", "<< >>"),
    "keywords:existence": ({"keywords": ["cat", "C++"]}, "Cats like c++", "Cats like C"),
    "keywords:forbidden_words": ({"forbidden_words": ["rock"]}, "A rocket", "A Rock."),
    "keywords:frequency": (
        {"keyword": "war", "relation": "less than", "frequency": 2},
        "war",
        "War wars",
    ),
    "keywords:letter_frequency": (
        {"letter": "#", "let_relation": "at least", "let_frequency": 2},
        "#a #b",
        "#a b",
    ),
    "language:response_language": ({"language": "de"}, GERMAN, ENGLISH),
    "length_constraints:nth_paragraph_first_word": (
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "then"},
        'One.\n\n"Then, two."',
        "Then one.\n\nTwo.",
    ),
    "length_constraints:number_paragraphs": ({"num_paragraphs": 2}, "a\n***\nb", "a*** ***b"),
    "length_constraints:number_sentences": (
        {"relation": "less than", "num_sentences": 3},
        "Dr. J. Smith paid 3.50, e.g. in cash... Did he?! ",
        'One. "Two!" Three',
    ),
    "length_constraints:number_words": ({"relation": "at least", "num_words": 3}, "a b c", "a b"),
    "punctuation:no_comma": ({}, "a b", "a, b"),
    "startend:end_checker": ({"end_phrase": "Bye."}, '"Well, bye."', "Bye. Now"),
    "startend:quotation": ({}, '"a"', '"a" b'),
}
# The prompts in which a verdict differs from the publisher's. docs/scorers.md explains each.
DIFFERING_KEYS = {"strict": {202, 1843, 3456, 3617}, "loose": {202, 1122, 1843, 3456}}


def write_prompt(instruction_ids, keywords, prompt="Hi"):
    row = {"key": 1, "prompt": prompt, "instruction_id_list": instruction_ids, "kwargs": keywords}
    return str(write_file("prompts.jsonl", to_jsonl([row])))


@pytest.mark.parametrize("instruction_id", CHECKERS)
def test_checker(instruction_id):
    arguments, compliant_reply, noncompliant_reply = CASES[instruction_id]
    assert CHECKERS[instruction_id](compliant_reply, **arguments)
    assert not CHECKERS[instruction_id](noncompliant_reply, **arguments)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('"Hello"', [1, 1, 1, 1]),
        ('Sure, here it is:\n**"Hello"**', [0, 1, 0, 1]),
        ("Hello", [0, 0, 0.5, 0.5]),
        ("", [0, 0, 0, 0]),
    ],
)
def test_strict_and_loose_scorers(reply, expected):
    data = write_prompt(["punctuation:no_comma", "startend:quotation"], [{}, {"letter": None}])
    summary = harness.run("ifeval", params={"data": data}, backend=ScriptedBackend([reply]))
    names = ["strict", "loose", "strict_instructions", "loose_instructions"]
    assert [summary.scorers[name].mean for name in names] == expected
    assert summary.accuracy == expected[0]


@pytest.mark.parametrize(
    ("instruction_id", "arguments", "message"),
    [
        ("punctuation:no_dash", {}, "unknown instruction"),
        ("keywords:existence", {}, "keywords:existence has a missing"),
        ("language:response_language", {"language": "xx"}, "the language 'xx'"),
        ("length_constraints:number_words", {"relation": "about", "num_words": 1}, "'about'"),
    ],
)
def test_invalid_instruction_fails_before_any_call(instruction_id, arguments, message):
    backend = ScriptedBackend([])
    data = write_prompt([instruction_id], [arguments])
    with pytest.raises(harness.InputError, match=message):
        harness.run("ifeval", params={"data": data}, backend=backend)
    assert not backend.requests


def test_empty_prompt_is_an_input_error():
    data = write_prompt(["punctuation:no_comma"], [{}], prompt=None)
    with pytest.raises(harness.InputError, match="the prompt is empty"):
        harness.run("ifeval", params={"data": data}, backend=ScriptedBackend([]))


@pytest.mark.integration
@pytest.mark.parametrize("mode", DIFFERING_KEYS)
def test_verdicts_agree_with_the_publisher(mode):
    directory = get_public_data("ifeval")
    items = IFEval(str(directory / "input_data.jsonl.gz")).items()
    replies = harness.read_table(directory / "input_response_data_gpt4_20231107_145030.jsonl.gz")
    published_rows = harness.read_table(directory / "verdicts.jsonl")
    differing_keys = []
    instruction_count = 0
    for item, reply, published in zip(items, replies, published_rows, strict=True):
        verdicts = check_instructions(item, reply["response"], is_loose=mode == "loose")
        instruction_count += len(verdicts)
        pairs = zip(verdicts, published[mode], strict=True)
        differing_keys += [published["key"] for actual, expected in pairs if actual != expected]
    assert instruction_count == 834
    assert sorted(differing_keys) == sorted(DIFFERING_KEYS[mode])
