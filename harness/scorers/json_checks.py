"""Scorers of a reply's JSON: its validity under a schema, and the correctness of each field."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

from harness.answers.json_values import (
    build_validator,
    parse_json,
    rank_json_values,
    serialize_value,
)
from harness.answers.reader import Reader, get_accepted_golds
from harness.answers.structured import JsonReader
from harness.errors import truncate_text
from harness.item import Item
from harness.scoring import Score, Scorer, ScoringContext

# Golds with more keys than this are mappings of data, such as names to counts, and not records.
_MAX_INFERRED_FIELD_COUNT = 30
_MAX_EXPLANATION_LENGTH = 200
_MAX_CACHED_DOCUMENT_COUNT = 16


def create_schema_scorer(schema: dict[str, Any], is_strict: bool) -> Scorer:
    """Return a scorer that validates the reply's last JSON value, or the whole reply if strict."""
    validator = build_validator(schema)

    async def score_sample(context: ScoringContext) -> Score:
        try:
            value = _read_json(context.reply, is_strict)
        except ValueError as error:
            return Score(value=0, explanation=f"the reply is not JSON: {error}")
        for problem in validator.iter_errors(value):
            explanation = f"{problem.json_path}: {problem.message}"
            return Score(value=0, explanation=truncate_text(explanation, _MAX_EXPLANATION_LENGTH))
        return Score(value=1)

    return score_sample


def _read_json(reply: str, is_strict: bool) -> Any:
    try:
        return parse_json(reply)
    except ValueError:
        if not is_strict and (values := rank_json_values(reply)):
            return values[0]
        raise


def build_field_scorers(
    fields: Sequence[str], pattern: str | None, golds: Iterable[str]
) -> dict[str, Scorer]:
    """Return one scorer for each compared field of `answer: json`, by the field's path.

    Args:
        fields: The task's `fields`. If it is empty, the top-level keys of `golds` are used.
        pattern: The task's `pattern`.
        golds: The golds in canonical form.
    """
    reader: Reader = JsonReader(None, fields, partial=True)
    if pattern:
        from harness.answers.pattern import PatternReader

        reader = PatternReader(pattern, reader)

    @lru_cache(maxsize=1)  # the scorers of all fields read the same reply
    def read_fields(reply: str) -> dict[str, str] | None:
        vote = reader.read(reply, Item("", ""))  # these readers do not use the item
        return None if vote is None else _serialize_fields(vote)

    names = fields or _collect_keys(golds)
    return {name: partial(_score_field, read_fields, name) for name in names}


def _collect_keys(golds: Iterable[str]) -> list[str]:
    keys: set[str] = set()
    for gold in map(json.loads, golds):
        if isinstance(gold, dict):
            keys.update(gold)
        if len(keys) > _MAX_INFERRED_FIELD_COUNT:
            return []
    return sorted(keys)


async def _score_field(
    read_fields: Callable[[str], dict[str, str] | None], name: str, context: ScoringContext
) -> Score:
    values = read_fields(context.reply)
    if values is None:
        return Score(value=0)
    gold_values = [_serialize_fields(gold).get(name) for gold in get_accepted_golds(context.item)]
    return Score(value=float(values.get(name) in gold_values))


@lru_cache(maxsize=_MAX_CACHED_DOCUMENT_COUNT)
def _serialize_fields(document: str) -> dict[str, str]:
    """Return the canonical text of each top-level field of `document`."""
    value = json.loads(document)
    fields = value if isinstance(value, dict) else {}
    return {name: serialize_value(field) for name, field in fields.items()}
