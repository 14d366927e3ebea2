"""The figures of docs/answers.md that tests/tasks/test_benchmarks.py does not check."""

import re

import pytest
from helpers import get_public_data

from harness import Item, NumberReader, find_last_number, read_table
from harness.answers.choice import ChoiceReader

pytestmark = pytest.mark.integration

CALCULATOR_ANNOTATION = re.compile(r"<<.*?>>")
DIGITS = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


def load_unmarked_solutions():
    """Yield (question, solution, marked number) if the line before the marker has the number."""
    questions = [row["question"] for row in read_table(get_public_data("gsm8k/test.jsonl"))]
    for row in read_table(get_public_data("gsm8k/model-solutions.jsonl.gz")):
        solution, marker, marked_text = row["text"].rpartition("\nA:")
        solution = CALCULATOR_ANNOTATION.sub("", solution)
        expected = find_last_number(marked_text)
        last_line_numbers = map(find_last_number, DIGITS.findall(solution.rpartition("\n")[2]))
        if marker and expected in last_line_numbers:
            yield questions[int(row["id"].partition("-")[0])], solution, expected


def test_unmarked_numbers_agree_with_the_removed_marker():
    solutions = list(load_unmarked_solutions())
    agreement_count = sum(
        NumberReader().read(solution, Item("0", question)) == expected
        for question, solution, expected in solutions
    )
    assert len(solutions) == 5155
    assert agreement_count / len(solutions) >= 0.99


def read_mmlu_pro(model, reply_column):
    """Yield (vote, the publisher's extraction, reply) for each recorded output of `model`."""
    for row in read_table(get_public_data(f"mmlu-pro/outputs_{model}.jsonl.gz")):
        item = Item("0", row["question"], choices=row["options"])
        yield ChoiceReader().read(row[reply_column], item), row["pred"], row[reply_column]


def test_llama_choices_equal_the_publishers():
    readings = list(read_mmlu_pro("Meta-Llama-3-70B", "generated_text"))
    assert len(readings) == 1005
    assert [reply for vote, published, reply in readings if vote != published] == []


def test_gemini_choices_differ_only_where_the_publisher_ignores_the_last_marker():
    readings = list(read_mmlu_pro("gemini-1.5-pro-002", "model_outputs"))
    disagreements = [(vote, reply) for vote, published, reply in readings if vote != published]
    assert len(readings) == 1004
    assert len(disagreements) == 52
    for vote, reply in disagreements:
        last_marked = re.findall(r"answer is \(([^)]*)\)", reply)[-1]
        assert vote == (last_marked if len(last_marked) == 1 else None)
