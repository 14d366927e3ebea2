from importlib.metadata import EntryPoint, EntryPoints

import pytest
from helpers import write_file, write_task
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.scorers.overlap import create_rouge_metric
from harness.testing import ScriptedBackend

ROW = {"q": "Which kettle?", "a": "the Red kettle", "names": ["red", "blue"], "limit": 3, "e": ""}
CHECKS = """
import numpy
from harness import Score

def is_short(reply): return len(reply) < 5
def get_fraction(item, messages): return len(messages) / (item.fields["limit"] + 1)
def compare_array(reply): return numpy.array([len(reply)]).sum() > 1
async def explain(context): return Score(value=0.25, explanation=context.reply)
def count_arguments(**arguments): return len(arguments) / 4
def return_text(reply): return "yes"
def return_percentage(reply): return 80
def raise_error(reply): raise KeyError("sources")
def misname(answer): return True
"""


def run_scorer(definition, reply, backend=None, **keys):
    write_file("checks.py", CHECKS)
    task = write_task([ROW], **{"answer": None, "scorers": {"check": definition}, **keys})
    return harness.run(task, backend=backend or ScriptedBackend(lambda request: reply))


def get_score(definition, reply, **keys):
    [item] = harness.export(run_scorer(definition, reply, **keys).run)
    return item["scorers"]["check"]


def define_function(name):
    return {"type": "python", "function": f"checks.py:{name}"}


@pytest.mark.parametrize(
    ("definition", "passing_reply", "failing_reply"),
    [
        ({"type": "regex", "pattern": r"\[\d+\]"}, "See [12].", "See [a]."),
        ({"type": "regex", "pattern": "^sorry", "ignore_case": True, "negate": True}, "a", "Sorry"),
        ({"type": "contains"}, "Take the Red kettle.", "Take the red kettle."),
        ({"type": "contains", "value": "{{ names }}"}, "blue or red", "blue"),
        ({"type": "contains", "value": ["x", 7], "require": "any"}, "7", "y"),
        ({"type": "contains", "value": "café", "ignore_case": True}, "CAFE\u0301", "cafe"),
        ({"type": "equals", "value": "{{ names }}"}, " blue\n", "blue red"),
        ({"type": "expression", "value": "reply | wordcount <= limit"}, "{{ 1 }} a", "a b c d"),
        ({"type": "expression", "value": "{{ reply == x | default('a') }}"}, "a", "b"),
        ({"type": "json_schema", "schema": {"required": ["a"]}}, 'Here: {"a": 1} [2]', '{"b": 1}'),
        ({"type": "json_schema", "strict": True}, '{"a": 1}', 'Here: {"a": 1}'),
        ({"type": "json_schema"}, "[1]", "NaN"),
        (define_function("is_short"), "yes", "certainly"),
        (define_function("compare_array"), "yes", "y"),
    ],
)
def test_boolean_scorer(definition, passing_reply, failing_reply):
    assert get_score(definition, passing_reply) == 1
    assert get_score(definition, failing_reply) == 0


@pytest.mark.parametrize(
    ("definition", "reply", "expected"),
    [
        ({"type": "token_f1"}, "A red pot!", 0.5),
        ({"type": "token_f1", "value": "北京大学"}, "北京", 2 / 3),
        ({"type": "token_f1", "value": "A"}, "a.", 1),
        ({"type": "expression", "value": "1 / (reply | length)", "negate": True}, "abcd", 0.75),
        (define_function("get_fraction"), "a", 0.5),
        (define_function("explain"), "a", 0.25),
        (define_function("count_arguments"), "a", 1),
    ],
)
def test_numeric_scorer(definition, reply, expected):
    assert get_score(definition, reply) == pytest.approx(expected)


@pytest.mark.integration
def test_metrics_equal_their_libraries():
    from rouge_score.rouge_scorer import RougeScorer
    from sacrebleu import sentence_chrf

    reply = "Buy the blue-and-red kettle, not the pot."
    for variant, score in (
        RougeScorer(["rouge1", "rouge2", "rougeL"]).score(ROW["a"], reply).items()
    ):
        definition = {"type": "rouge", "variant": variant}
        assert get_score(definition, reply) == pytest.approx(score.fmeasure)
    expected_chrf = sentence_chrf(reply, [ROW["a"]]).score / 100
    assert get_score({"type": "chrf"}, reply) == pytest.approx(expected_chrf)
    assert get_score({"type": "rouge", "value": "красный чайник"}, "Красный чайник.") == 1


@pytest.mark.integration
@given(st.text("ab c", max_size=200), st.text("ab c", max_size=200))
def test_rouge_l_equals_that_of_rouge_score(reply, reference):
    from rouge_score.rouge_scorer import RougeScorer

    expected = RougeScorer(["rougeL"]).score(reference, reply)["rougeL"].fmeasure
    assert create_rouge_metric("rougeL")(reply, reference) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("definition", "explanation"),
    [
        (define_function("raise_error"), "KeyError: 'sources'"),
        (define_function("return_text"), "not 'yes'"),
        (define_function("return_percentage") | {"negate": True}, "not 80"),
        ({"type": "expression", "value": "reply | length"}, "not 4"),
        ({"type": "expression", "value": "metadata.sources | length > 0"}, "sources"),
    ],
)
def test_failing_scorer_is_missing_data(definition, explanation):
    summary = run_scorer(definition, "text", answer="text")
    [item] = harness.export(summary.run)
    assert item["scorers"].get("check") is None
    assert explanation in str(summary)


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ({"type": "regexp", "pattern": "a"}, "Did you mean 'regex'"),
        ({"pattern": "a"}, "type is missing"),
        ({"type": "regex", "patern": "a"}, "Did you mean 'pattern'"),
        ({"type": "regex", "pattern": "("}, "pattern"),
        ({"type": "contains", "value": "{{ product }}"}, "unknown column 'product'"),
        ({"type": "contains", "value": "{{ e }}"}, "is empty for"),
        ({"type": "contains", "value": "{a}"}, "Write {{ a }}"),
        ({"type": "expression", "value": "reply and product"}, "unknown column 'product'"),
        ({"type": "expression", "value": "reply | wordcont < 3"}, "wordcont"),
        ({"type": "judge", "rubric": "{{ reply }}"}, "unknown column 'reply'"),
        ({"type": "judge", "rubric": "It agrees with {a}"}, "Write {{ a }}"),
        ({"type": "json_schema", "schema": {"type": "text"}}, "schema"),
        ({"type": "python", "function": "is_short"}, "FILE.py:NAME"),
        (define_function("misname"), "unknown parameter 'answer'"),
    ],
)
def test_invalid_definition_fails_before_any_call(definition, message):
    backend = ScriptedBackend([])
    with pytest.raises(harness.InputError) as error:
        run_scorer(definition, "", backend)
    assert message in str(error.value)
    assert "check" in str(error.value)
    assert not backend.requests


def test_judge_gets_the_rubric_and_is_asked_again_without_a_verdict():
    reply = harness.Reply(text="The red one", metadata={"source": "page 4"})
    backend = ScriptedBackend([reply, "Hard to say.", "VERDICT: 3"])
    definition = {"type": "judge", "rubric": "{{ a }} on {{ metadata.source }}", "scale": 4}
    assert run_scorer(definition, "", backend).accuracy == 0.75
    assert "the Red kettle on page 4" in backend.requests[-1].prompt


@pytest.mark.parametrize(("name", "expected"), [("search", 1), ("delete", 0), (None, 1)])
def test_tool_used(name, expected):
    write_file("tools.py", "def search() -> str:\n    return 'red'\n")
    call = {"id": "1", "name": "search", "arguments": {}}
    backend = ScriptedBackend([harness.Reply(text="", tool_calls=[call]), "red"])
    backend.capabilities = {harness.Capability.TOOLS}
    summary = run_scorer({"type": "tool_used", "name": name}, "", backend, tools="tools.py")
    assert summary.accuracy == expected


@pytest.mark.parametrize("attribute", ["is_within", "LengthScorer"])
def test_entry_point_scorer_gets_its_options(monkeypatch, tmp_path, attribute):
    write_file(
        f"plugin_{attribute}.py",
        "def is_within(reply, maximum: int): return len(reply) <= maximum\n"
        "class LengthScorer:\n"
        "    def __init__(self, maximum: int): self.maximum = maximum\n"
        "    async def __call__(self, context): return is_within(context.reply, self.maximum)\n",
    )
    registered = EntryPoints(
        [EntryPoint("length", f"plugin_{attribute}:{attribute}", "harness.scorers")]
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("harness.plugins.entry_points", registered.select)
    assert get_score({"type": "length", "maximum": "2"}, "ab") == 1
    assert get_score({"type": "length", "maximum": "2"}, "abc") == 0


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, {"name": 1, "age": 0, "address": 0}),
        ({"fields": ["name", "age", "address.city"]}, {"name": 1, "age": 0, "address.city": 1}),
    ],
)
def test_each_json_field_is_a_scorer(keys, expected):
    gold = {"name": "Ada", "age": 36, "address": {"city": "London"}}
    task = write_task([{"q": "Who?", "a": gold}], answer="json", **keys)
    reply = '{"name": "Ada", "address": {"city": "London", "zip": 1}}'
    summary = harness.run(task, backend=ScriptedBackend([reply]))
    assert {name: result.mean for name, result in summary.scorers.items()} == expected
