import copy
import random

import jsonschema
import pytest
from harness.tasks.benchmarks.bfcl import BFCL
from helpers import get_public_data, to_jsonl, write_file

import harness

ITEM_COUNT = 1240
ANSWERED_ITEM_COUNT = 1000
OMITTED = ""


def replay_calls(calls_by_id, **params):
    rows = [
        {"id": item_id, "text": "" if calls else "No tool fits.", "tool_calls": calls}
        for item_id, calls in calls_by_id.items()
    ]
    replies = write_file("replies.jsonl", to_jsonl(rows))
    return harness.run("bfcl", params=params, backend="replay", options={"file": replies})


def test_local_directory_with_one_category():
    function = {"name": "geo.find", "parameters": {"type": "dict", "properties": {}}}
    question = [[{"role": "user", "content": "Where is it?"}]]
    answer = [{"geo.find": {"city": ["New York, NY"]}}]
    questions = [{"id": name, "question": question, "function": [function]} for name in "ab"]
    answers = [{"id": name, "ground_truth": answer} for name in "ab"]
    write_file("data/BFCL_v4_multiple.json", to_jsonl(questions))
    write_file("data/possible_answer/BFCL_v4_multiple.json", to_jsonl(answers))
    calls_by_id = {
        "a": [{"name": "geo_find", "arguments": {"city": "new york ny"}}],
        "b": [{"name": "geo_find", "arguments": {"city": "York"}}],
    }
    summary = replay_calls(calls_by_id, data="data", categories="multiple")
    assert summary.accuracy == 0.5


def draw_value(value, generator):
    if isinstance(value, list):
        return [draw_value(element, generator) for element in value]
    if not isinstance(value, dict):
        return value
    choices = {key: generator.choice(allowed) for key, allowed in value.items()}
    return {key: draw_value(each, generator) for key, each in choices.items() if each != OMITTED}


def draw_calls(gold_calls, generator):
    """Return one correct reply, in the order of `gold_calls`."""
    return [
        {"name": name, "arguments": draw_value(arguments, generator)}
        for call in gold_calls
        for name, arguments in call.items()
    ]


def apply_corruption(calls, gold_calls, corruption, generator):
    index = generator.randrange(len(calls))
    arguments = calls[index]["arguments"]
    [allowed_values] = gold_calls[index].values()
    required_names = [name for name in arguments if OMITTED not in allowed_values[name]]
    if corruption == "name":
        calls[index]["name"] += "_other"
    elif corruption == "extra call":
        calls.append(copy.deepcopy(calls[index]))
    elif corruption == "extra argument":
        arguments["undeclared"] = 1
    elif corruption == "missing call" or not required_names:
        del calls[index]
    else:
        apply_argument_corruption(arguments, generator.choice(required_names), corruption)


def apply_argument_corruption(arguments, name, corruption):
    value = arguments[name]
    if corruption == "missing argument":
        del arguments[name]
    elif corruption == "type":
        arguments[name] = [value] if isinstance(value, str) else str(value)
    elif isinstance(value, dict):
        arguments[name] = value | {"undeclared": 1}
    elif isinstance(value, bool):
        arguments[name] = not value
    else:
        arguments[name] += {str: "qz", list: ["qz"]}.get(type(value), 7919)


@pytest.fixture
def possible_answers():
    paths = sorted(get_public_data("bfcl/possible_answer").iterdir())
    return {row["id"]: row["ground_truth"] for path in paths for row in harness.read_table(path)}


@pytest.mark.integration
@pytest.mark.parametrize("seed", range(2))
def test_possible_answers_score_100_percent(possible_answers, seed):
    generator = random.Random(seed)
    directory = get_public_data("bfcl")
    calls_by_id = {}
    for item in BFCL(data=directory).items():
        calls_by_id[item.id] = draw_calls(possible_answers.get(item.id, []), generator)
        generator.shuffle(calls_by_id[item.id])
    summary = replay_calls(calls_by_id, data=directory)
    assert summary.items == ITEM_COUNT
    assert summary.accuracy == 1


@pytest.mark.integration
@pytest.mark.parametrize(
    "corruption",
    ["name", "type", "value", "missing argument", "extra argument", "missing call", "extra call"],
)
def test_corrupted_answers_score_0(possible_answers, corruption):
    generator = random.Random(0)
    calls_by_id = {}
    for item_id, gold_calls in possible_answers.items():
        calls_by_id[item_id] = draw_calls(gold_calls, generator)
        apply_corruption(calls_by_id[item_id], gold_calls, corruption, generator)
    categories = "simple_python,multiple,parallel,parallel_multiple"
    summary = replay_calls(calls_by_id, data=get_public_data("bfcl"), categories=categories)
    assert summary.items == ANSWERED_ITEM_COUNT
    assert summary.accuracy == 0


@pytest.mark.integration
def test_every_tool_has_a_valid_json_schema():
    items = list(BFCL(data=get_public_data("bfcl")).items())
    assert len(items) == ITEM_COUNT
    for item in items:
        for tool in item.fields["tools"]:
            jsonschema.Draft7Validator.check_schema(tool["parameters"])
