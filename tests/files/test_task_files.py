import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from helpers import ROOT, to_jsonl, write_file, write_task
from task_items import load_items

import harness
from harness.taskfile.spec import TaskFile
from harness.taskfile.task import load_task_file
from harness.testing import ScriptedBackend

CHOICE_KEYS = {"prompt": "{{ q }}\n{{ choices }}", "choices": "{{ options }}", "answer": "choice"}
EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{index + 1}: &a{index + 1} [*a{index}, *a{index}]\n" for index in range(30)
)


def test_published_schema_is_current_and_accepts_the_shipped_files():
    schema = json.loads((ROOT / "docs/task.schema.json").read_text())
    assert schema == TaskFile.model_json_schema(), "run: python docs/generate_task_schema.py"
    for path in [*ROOT.glob("tasks/benchmarks/*.yaml"), ROOT / "examples/questions/task.yaml"]:
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)


def test_system_prompt_examples_and_settings_reach_the_backend():
    write_file("shots.jsonl", to_jsonl([{"q": "1+1?", "a": 2}, {"q": "2+2?", "a": 4}]))
    examples = {"data": "shots.jsonl", "shots": 2, "reply": "Answer: {{ gold }}"}
    task = write_task(system="Brief", temperature=0.5, max_tokens=9, examples=examples)
    backend = ScriptedBackend(["4"])
    harness.run(task, backend=backend, max_tokens=20, params={"prompt": "Q: {{ Q }}"})
    [request] = backend.requests
    contents = [message["content"] for message in request.messages]
    assert contents == ["Brief", "Q: 1+1?", "Answer: 2", "Q: 2+2?"]
    assert request.temperature == 0.5
    assert request.max_tokens == 20


def test_breakdowns_and_filters():
    pairs = [(4, "x"), (5, "x"), (4, "y"), (4, "z")]
    rows = [{"q": "?", "a": gold, "Topic": topic} for gold, topic in pairs]
    task = write_task(rows, by=["topic"], where={"topic": ["x", "y"]})
    breakdown = harness.run(task, backend=lambda prompt: "4").by["topic"]
    assert [(entry.value, entry.items, entry.accuracy) for entry in breakdown] == [
        ("x", 2, 0.5),
        ("y", 1, 1),
    ]


def test_only_the_group_key_sets_groups():
    rows = [{"q": "?", "a": 4, "group": index % 10} for index in range(40)]
    assert harness.run(write_task(rows), backend=lambda prompt: "4").groups is None
    assert harness.run(write_task(rows, group="group"), backend=lambda prompt: "4").groups == 10


def test_shuffle_is_deterministic_and_moves_the_gold():
    rows = [{"q": f"{index}?", "options": ["w", "x", "right", "z"], "a": 2} for index in range(20)]
    task = write_task(rows, gold="{{ a | letter }}", shuffle=7, **CHOICE_KEYS)
    items = load_items(task)
    assert all(f"{item.gold}. right" in item.prompt for item in items)
    assert {item.gold for item in items} == set("ABCD")
    assert load_items(task) == items


def test_shuffled_example_of_the_items_own_question_is_left_out():
    rows = [{"q": f"{index}?", "options": list("wxyz"), "a": "A"} for index in range(3)]
    task = write_task(rows, shuffle=1, examples={"data": "data.jsonl", "shots": 2}, **CHOICE_KEYS)
    questions = [[turn["content"][0] for turn in item.prompt[::2]] for item in load_items(task)]
    assert questions == [["1", "0"], ["0", "1"], ["0", "1", "2"]]


def test_shuffle_moves_every_letter_of_a_gold():
    rows = [{"q": "?", "options": ["yes", "no", "yes!", "no!"], "a": "A, C"}] * 10
    for item in load_items(write_task(rows, shuffle=1, **CHOICE_KEYS)):
        pairs = zip("ABCD", item.choices, strict=True)
        assert item.gold == ",".join(letter for letter, option in pairs if "yes" in option)


@pytest.mark.parametrize(
    ("golds", "expected_letters"), [(["B", "C"], ["B", "C"]), (["B", "AB"], ["C", "D"])]
)
def test_gold_column_decides_between_a_letter_and_an_equal_option_text(golds, expected_letters):
    rows = [{"q": "Blood group?", "options": ["O", "A", "B", "AB"], "a": gold} for gold in golds]
    assert [item.gold for item in load_items(write_task(rows, **CHOICE_KEYS))] == expected_letters


@pytest.mark.parametrize(
    ("cell", "expected_options"),
    [
        ("\nx\n\ny\n \nz", ["x", "y", "z"]),
        ({"B": "y", "a": "x"}, ["x", "y"]),
        ({"T": "x", "F": "y"}, ["x", "y"]),
        (r'["1\/2", "x; y", null]', ["1/2", "x; y"]),
        ("['x', 'y', None]", ["x", "y"]),
        ("x|y|z", ["x", "y", "z"]),
        ("x; y|z", ["x; y", "z"]),
        ("(0, 1]|[0, 1)", ["(0, 1]", "[0, 1)"]),
        ("A) x | B) y | C) z", ["x", "y", "z"]),
        ("A) |x| B) x C) 2|x|", ["|x|", "x", "2|x|"]),
        ("A) |x| | B) x", ["|x|", "x"]),
        ("|x|; x; -x", ["|x|", "x", "-x"]),
        ("x; 2|x|; -x", ["x", "2|x|", "-x"]),
        ("x; -x; |x|", ["x", "-x", "|x|"]),
        ("|x| | x | -x", ["|x|", "x", "-x"]),
        ("P(A|B); P(B|A); P(A)", ["P(A|B)", "P(B|A)", "P(A)"]),
    ],
)
def test_options_in_one_cell(cell, expected_options):
    [item] = load_items(write_task([{"q": "?", "options": cell, "a": "A"}], **CHOICE_KEYS))
    assert item.choices == expected_options


def test_yes_and_no_are_labels_with_classification_metrics():
    write_file("d.csv", "q,a\n1,Yes\n2,yes\n3,no\n4,yes\n")
    text = 'data: d.csv\nprompt: "{{ q }}"\ngold: "{{ a }}"\nanswer: label\nlabels: [yes, no]'
    backend = ScriptedBackend(["yes", "no", "no", "eh"])
    metrics = harness.run(write_file("t.yaml", text), backend=backend).classification
    assert metrics.confusion == {"yes": {"yes": 1, "no": 1, "": 1}, "no": {"no": 1}}
    assert [(label.precision, label.recall) for label in metrics.classes] == [(1, 1 / 3), (0.5, 1)]
    assert metrics.majority_baseline == 0.75
    assert metrics.macro_f1 == pytest.approx((0.5 + 2 / 3) / 2)


@pytest.mark.parametrize(
    ("keys", "expected_fields"),
    [
        ({"gold": "{{ A }}"}, ["a"]),
        ({"gold": "{{ a if q else labels }}"}, ["a", "labels"]),
        ({"prompt": "{{ q }} {{ labels }}", "gold": "{{ labels }}", "answer": "label"}, ["labels"]),
    ],
)
def test_gold_fields_are_the_columns_that_only_the_gold_uses(keys, expected_fields):
    task_path = write_task([{"q": "?", "a": 4, "labels": "x"}], **keys)
    assert load_task_file(task_path, {}).gold_fields == expected_fields


def test_rescore_reports_an_earlier_override(cli):
    run = harness.run(write_task(), backend=lambda prompt: "5", params={"tolerance": 1}).run
    assert "overrides" in cli("rescore", run).out
    assert "overrides" not in cli("rescore -p tolerance=0", run).out


@pytest.mark.parametrize(
    ("keys", "expected_cause"),
    [
        ({"promt": "x"}, "Did you mean 'prompt'"),
        ({"answer": "numbr"}, "answer"),
        ({"gold": None}, "gold is missing"),
        ({"data": "absent.csv"}, "absent.csv"),
        ({"data": "~absent.csv"}, "not found"),
        ({"data": "hf:name"}, "hf:OWNER/NAME:SPLIT"),
        ({"labels": ["x"]}, "only to `answer: label`"),
        ({"by": ["topic"]}, "column 'topic'"),
        ({"where": {"q": "absent"}}, "`where`"),
        ({"base_url": "http://model.test"}, "unknown key 'base_url'"),
        ({"answer": "judge", "judge": {"rubric": "x", "api_key_env": "K"}}, "unknown key"),
        ({"answer": "judge", "judge": {"rubric": "x", "backend": "app.py:f"}}, "judge.backend"),
        ({"answer": "json", "schema": {"$ref": "http://model.test/s"}}, "$ref"),
    ],
)
def test_invalid_key(cli, keys, expected_cause):
    cli("run", write_task(**keys)).assert_input_error(expected_cause)


@pytest.mark.parametrize(
    ("text", "expected_cause"),
    [
        (EXPONENTIAL_ALIASES, "limit"),
        ("a: &a [*a]", "limit"),
        ("a: " + "[" * 50_000, "limit"),
        ("gold: {{ answer }}", "quotes"),
        ("data: a\ndata: b", "twice"),
        ("data: a\nprompt: b\nanswer: text\ngold:", "gold is missing"),
        ("- a", "must contain keys"),
    ],
    ids=range(7),
)
def test_invalid_yaml(cli, text, expected_cause):
    cli("run", write_file("t.yaml", text)).assert_input_error("t.yaml", expected_cause)


def test_where_selects_an_inclusive_range(cli):
    rows = [{"q": "?", "a": number} for number in range(5)]
    items = load_items(write_task(rows, where={"a": {"min": 1, "max": 3}}))
    assert [item.gold for item in items] == ["1", "2", "3"]
    cli("run", write_task(rows, where={"q": {"min": 1}})).assert_input_error(
        "line 1", "not a number"
    )


@pytest.mark.parametrize(
    ("cells", "values", "expected_ids"),
    [
        (["3.10", "3.1", "3.11"], "[3.10, 3.11]", ["0", "2"]),
        ([1.0, 0.5, 2], "[1.0, 0.50]", ["0", "1"]),
        ([True, False, "TRUE"], "true", ["0", "2"]),
        ([True, False], "[False]", ["1"]),
        ([1, 2, 3], "{min: 1.5, max: null}", ["1", "2"]),
    ],
)
def test_where_matches_numbers_and_booleans(cells, values, expected_ids):
    task_path = write_task([{"q": "?", "a": 4, "v": cell} for cell in cells])
    write_file(task_path, f"{Path(task_path).read_text()}where: {{v: {values}}}")
    assert [item.id for item in load_items(task_path)] == expected_ids


def test_where_range_rejects_nan(cli):
    task_path = write_task([{"q": "NaN", "a": 4}], where={"q": {"min": 1}})
    cli("run", task_path).assert_input_error("'NaN' is not a number")


@pytest.mark.parametrize(
    ("cells", "gold", "expected_gold"),
    [
        ([{"v": 1.125}, {"v": "12,5"}], "{{ a.v }}", "1.125"),
        ([["1,200"], ["12,5"]], "{{ a }}", "1.2"),
    ],
)
def test_decimal_mark_of_nested_golds(cells, gold, expected_gold):
    rows = [{"q": "?", "a": cell} for cell in cells]
    assert load_items(write_task(rows, gold=gold))[0].gold == expected_gold


def test_letter_filter_accepts_only_whole_numbers(cli):
    keys = {"gold": "{{ a | letter }}", **CHOICE_KEYS}
    row = {"q": "?", "options": ["x", "y"]}
    assert load_items(write_task([row | {"a": "1.0"}], **keys))[0].gold == "B"
    cli("run", write_task([row | {"a": 1.7}], **keys)).assert_input_error("'1.7' is not the number")
