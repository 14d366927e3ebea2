"""Tasks as dicts, and data as Python objects or Hugging Face data sets."""

import copy

import pytest
from helpers import to_jsonl, write_file
from task_items import load_items, summarize_items

import harness

KEYS = {"prompt": "{{ question_text }} {{ hint }}", "gold": "{{ a }}", "answer": "number"}
RECORDS = [
    {"id": "007", "Question Text": "x", "hint": [1, 2], "a": 0.1},
    {"id": "b", "Question Text": "y", "hint": None, "a": 4.0},
]


def load_file_items():
    return load_items(KEYS | {"data": write_file("data.jsonl", to_jsonl(RECORDS))})


def test_list_of_dicts_gives_the_items_of_the_equivalent_file():
    items = load_items(KEYS | {"data": RECORDS})
    assert [(item.id, item.prompt, item.gold) for item in items] == [
        ("007", "x [1, 2]", "0.1"),
        ("b", "y", "4"),
    ]
    assert items == load_file_items()


def test_overrides_do_not_modify_the_definition():
    definition = KEYS | {"data": RECORDS, "examples": {"data": RECORDS, "shots": 2}}
    original = copy.deepcopy(definition)
    items = load_items(definition, **{"examples.shots": 1})
    assert [message["content"] for message in items[1].prompt] == ["x [1, 2]", "0.1", "y"]
    assert definition == original


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [([], "no rows"), (["x"], "record 1: expected an object"), ({"test": []}, "not dict")],
)
def test_invalid_data_is_an_input_error(data, expected_message):
    with pytest.raises(harness.InputError, match=expected_message):
        load_items(KEYS | {"data": data})


@pytest.mark.integration
def test_pandas_frame_gives_the_items_of_the_equivalent_file():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(RECORDS).astype({"a": "float32"}).set_index("id")
    assert load_items(KEYS | {"data": frame}) == load_file_items()


@pytest.mark.integration
def test_pandas_missing_values_are_empty():
    pandas = pytest.importorskip("pandas")
    records = [RECORDS[0] | {"hint": [pandas.NA, pandas.NaT]}]
    assert load_items(KEYS | {"data": records})[0].prompt == "x [null, null]"


@pytest.mark.integration
def test_polars_frame_gives_the_items_of_the_equivalent_file():
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame(RECORDS).cast({"a": polars.Float32})
    assert load_items(KEYS | {"data": frame}) == load_file_items()


@pytest.mark.integration
def test_dataset_gives_the_items_of_the_equivalent_file():
    datasets = pytest.importorskip("datasets")
    dataset = datasets.Dataset.from_list(RECORDS).cast_column("a", datasets.Value("float32"))
    assert load_items(KEYS | {"data": dataset.with_format("numpy")}) == load_file_items()


@pytest.mark.integration
def test_hf_reference_with_a_slice_a_null_class_label_and_a_float32():
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        q=datasets.ClassLabel(names=["low", "high"]), a=datasets.Value("float32")
    )
    columns = {"q": [1, None, -1, 0], "a": [0.1, 2.7, 3, 4]}
    datasets.Dataset.from_dict(columns, features).to_parquet("set/test.parquet")
    items = summarize_items("hf:./set:test[:3]", prompt="{{ q }}:{{ a }}")
    assert items == [("0", "high:0.1", "0.1"), ("1", ":2.7", "2.7"), ("2", ":3", "3")]
    assert summarize_items("hf:./set:default:test[-1:]") == [("0", "low", "4")]
