import pytest
from reading import read_reply

from harness import Item
from harness.answers.structured import JsonReader

FIELDS = ["who.name", "age"]
SCHEMA = {"required": ["who"], "properties": {"age": {"type": "number"}}}
GOLD = {"who": {"name": "Ada"}, "age": 36}


def read_json(reply, **task_keys):
    return read_reply(reply, GOLD, answer="json", schema=SCHEMA, fields=FIELDS, **task_keys)


def test_the_vote_is_the_compared_fields_of_the_last_valid_value():
    reply = 'See [1].\n```json\n{"age": 36.0, "x": 1, "who": {"name": "Ada"}}\n``` {"other": 1}'
    assert read_json(reply) == ('{"age":36,"who.name":"Ada"}', 1)


@pytest.mark.parametrize("reply", ['{"age": 36}', '{"who": {"name": "Ada"}}', "[" * 100_000])
def test_an_incomplete_value_casts_no_vote(reply):
    assert read_json(reply)[0] is None


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ('{"age": 36, "who": {"name": "Bo"}}', 0.5),
        ('{"who": {"name": "Ada"}}', 0.5),
        ('{"age": 36}', 0.5),
        ('{"age": 36, "who": null}', 0.5),
        ('{"age": 36, "who": {"name": "Ada"}} is not {"age": 37}', 1),
        ('{"age": "36", "who": {"name": "Ada"}}', 0),
        ('{"other": 1}', 0),
    ],
)
def test_partial_scores_each_field(reply, score):
    assert read_json(reply, partial=True)[1] == score


def test_partial_scores_against_the_best_gold():
    reader = JsonReader(None, ["a", "b"], partial=True)
    item = Item("0", "?", '{"a":1,"b":2}', other_golds=['{"a":3,"b":4}'])
    assert reader.score('{"a":3,"b":4}', item) == 1
    assert reader.score('{"a":1,"b":4}', item) == 0.5
    assert reader.score('{"a":true}', item) == 0


def test_brackets_in_prose_do_not_hide_the_last_value():
    reply = '{"a": 1}' + " \\[ x \\]" * 300 + '{"a": 2}'
    assert read_reply(reply, '{"a": 2}', answer="json") == ('{"a":2}', 1)
