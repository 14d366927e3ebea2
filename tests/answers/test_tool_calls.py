import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import Item, Reply, ToolCallReader, parse_tool_specs

READER = ToolCallReader()
PROPERTIES = {
    "city": {"type": "string"},
    "ids": {"type": "array"},
    "days": {"type": "integer"},
    "values": {"type": "array", "items": {"type": "float"}},
}
TOOLS = parse_tool_specs([{"name": "f", "parameters": {"properties": PROPERTIES}}, {"name": "g"}])
OSLO_VOTE = '[{"name":"f","arguments":{"city":"Oslo"}}]'
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(st.text("ab"), children),
    max_leaves=4,
)
CALLS = st.lists(
    st.tuples(st.sampled_from("fg"), st.dictionaries(st.sampled_from("xyz"), JSON_VALUES)),
    min_size=1,
    max_size=3,
)


def read_calls(calls):
    tool_calls = [{"id": "1", "name": name, "arguments": arguments} for name, arguments in calls]
    return READER.read_reply(Reply(text="", tool_calls=tool_calls))


def read_text(text):
    return READER.read_reply(Reply(text=text))


def score_text(text, gold):
    gold_text = gold if isinstance(gold, str) else json.dumps(gold)
    item = Item("0", "?", READER.parse_gold_calls(gold_text, TOOLS))
    return READER.score(read_text(text), item)


@settings(max_examples=25)
@given(CALLS)
def test_order_of_calls_and_keys_does_not_change_the_vote(calls):
    reordered = [(name, dict(reversed(arguments.items()))) for name, arguments in reversed(calls)]
    assert read_calls(reordered) == read_calls(calls)


@settings(max_examples=25)
@given(CALLS)
def test_vote_matches_itself_as_the_gold(calls):
    vote = read_calls(calls)
    assert READER.parse_gold(vote) == vote
    assert READER.score(vote, Item("0", "?", vote)) == 1


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "f", "arguments": {"city": "Oslo"}}',
        r'[{"type": "function", "function": {"name": "f", "arguments": "{\"city\": \"Oslo\"}"}}]',
        '{"type": "tool_use", "id": "a", "name": "f", "input": {"city": "Oslo"}}',
        '{"role": "assistant", "tool_calls": [{"name": "f", "args": {"city": "Oslo"}}]}',
        'See [1].\n<tool_call>\n{"name": "f", "parameters": {"city": "Oslo"}}\n</tool_call>',
        '```json\n[{"f": {"city": "Oslo"}}]\n```',
        "[f(city='Oslo')]",
    ],
)
def test_calls_written_as_text(text):
    assert read_text(text) == OSLO_VOTE


@pytest.mark.parametrize(
    "text",
    ["No tool fits.", 'A user is {"name": "Ada"}.', "f(x) = 2x", "[1, 2]", '{"a": 1}', "[" * 5000],
    ids=range(6),
)
def test_text_without_a_call_is_the_empty_vote(text):
    assert read_text(text) == "[]"


def test_empty_reply_and_malformed_arguments_cast_no_vote():
    call = {"id": "1", "name": "f", "arguments": {}, "parse_error": "unterminated string"}
    assert read_text(" ") is None
    assert READER.read_reply(Reply(text="", tool_calls=[call])) is None


@pytest.mark.parametrize(
    ("gold", "correct", "incorrect"),
    [
        ("f(days=1)", "f(days=1.0)", "f(days=True)"),
        ("f(days=1)", "f(days=1)", "f(days='1')"),
        ("f(city='Oslo')", "f(city='Oslo')", "f(city='Oslo', days=1)"),
        ("[g(), g()]", "[g(), g()]", "g()"),
        ("[]", "No tool fits.", "g()"),
        ("f(city=['Oslo', 'Bergen'])", "f(city='Bergen')", "f(city=['Oslo', 'Bergen'])"),
        ({"name": "f", "arguments": {"ids": [1, 2]}}, "f(ids=[1, 2])", "f(ids=1)"),
        ({"f": {"ids": [1, 2]}}, "f(ids=[1, 2])", "f(ids=[2, 1])"),
        ({"f": {"ids": [[1, 2], [2, 1]]}}, "f(ids=[2, 1])", "f(ids=[1])"),
        ({"f": {"city": ["Oslo"], "days": [1, ""]}}, "f(city='Oslo')", "f(days=1)"),
        ({"f": {"values": ["table.x"]}}, "f(values='table.x')", "f(values=[1])"),
        ({"f": {"days": [1, ""]}}, "f(days=1)", "f(days='')"),
        ({"g": {"x": [{"a": [1, 2], "b": [""]}]}}, "g(x={'a': 2})", "g(x={'a': 3})"),
        ("g(x={'any_of': [1, 2], 'optional': True})", "g()", "g(x=3)"),
        (
            [{"f": {"days": [1, 2]}}, {"f": {"days": [1]}}],
            "[f(days=1), f(days=2)]",
            "[f(days=2), f(days=2)]",
        ),
        (
            [{"f": {"days": [1, 2]}}, {"f": {"days": [1, 3]}}],
            "[f(days=1), f(days=2)]",
            "[f(days=3), f(days=3)]",
        ),
    ],
)
def test_gold_forms(gold, correct, incorrect):
    assert score_text(correct, gold) == 1
    assert score_text(incorrect, gold) == 0


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ("", "Write []"),
        ("h()", "unknown tool 'h'"),
        ("f('Oslo')", "must name each argument"),
        ("f(city=open('x'))", "not a literal"),
        ("f(city={'any_of': 1})", "any_of must be a list"),
        ('{"name": "f", "arguments": [1]}', "must be an object"),
        ('{"city": "Oslo", "days": 1}', "name and arguments"),
        ("call the weather tool", "neither JSON nor"),
    ],
)
def test_invalid_gold(gold, message):
    with pytest.raises(ValueError, match=message.replace("[]", r"\[\]")):
        READER.parse_gold_calls(gold, TOOLS)


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": "a.b", "parameters": {"type": "dict"}}},
        {"name": "a.b", "input_schema": {"type": "object"}},
        '[{"name": "a_b", "inputSchema": {"type": "object"}}]',
    ],
)
def test_tool_definition_forms(definition):
    parameters = {"type": "object", "properties": {}}
    expected = [{"name": "a_b", "description": "", "parameters": parameters}]
    assert parse_tool_specs(definition) == expected


def test_python_types_become_json_schema_types():
    properties = {"type": {"type": "tuple", "items": {"type": "float"}}, "x": {"type": "any"}}
    [tool] = parse_tool_specs({"name": "f", "parameters": {"properties": properties}})
    expected = {"type": {"type": "array", "items": {"type": "number"}}, "x": {}}
    assert tool["parameters"]["properties"] == expected


@pytest.mark.parametrize(
    ("definitions", "message"),
    [
        ("get_weather", "not valid JSON"),
        ([{"name": "a.b"}, {"name": "a_b"}], "two tools"),
        ([{"description": "x"}], "needs a name"),
        ([{"name": "f", "parameters": [1]}], "not a JSON Schema"),
    ],
)
def test_invalid_tool_definitions(definitions, message):
    with pytest.raises(ValueError, match=message):
        parse_tool_specs(definitions)
