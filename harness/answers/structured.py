"""The reader for `answer: json`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from harness.answers.json_values import (
    build_validator,
    iterate_json_values,
    rank_json_values,
    serialize_value,
)
from harness.answers.reader import Reader, get_accepted_golds
from harness.errors import wrap_plugin_errors
from harness.item import Item


class JsonReader(Reader):
    """Reads the last JSON value that is valid under `schema`, reduced to `fields`.

    With `partial`, the score is the proportion of `fields` that are correct, and a field that the
    reply omits counts as one incorrect field.
    """

    def __init__(self, schema: dict[str, Any] | None, fields: Sequence[str], partial: bool) -> None:
        self._fields = fields
        self._partial = partial
        self._validator = build_validator(schema) if schema else None

    def read(self, text: str, item: Item) -> str | None:
        best_selection: dict[str, Any] = {}
        for value in filter(self._is_valid, rank_json_values(text)):
            if not self._fields:
                return serialize_value(value)
            selection = self._select_fields(value)
            if self._is_complete(selection):
                return serialize_value(selection)
            if len(selection) > len(best_selection):
                best_selection = selection
        return serialize_value(best_selection) if self._partial and best_selection else None

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        # The gold is not validated against the schema, so it may hold only the compared fields.
        for value in iterate_json_values(text):
            if not self._fields:
                return serialize_value(value)
            if self._is_complete(selection := self._select_fields(value)):
                return serialize_value(selection)
        if self._fields:
            raise ValueError(f"it is not JSON with {', '.join(self._fields)}")
        raise ValueError("it is not JSON")

    def score(self, vote: str, item: Item) -> float:
        if not self._partial:
            return super().score(vote, item)
        selection = json.loads(vote)
        return max(_score_fields(selection, json.loads(gold)) for gold in get_accepted_golds(item))

    def _is_valid(self, value: Any) -> bool:
        if self._validator is None:
            return True
        with wrap_plugin_errors("checking a reply against the schema"):
            errors = self._validator.iter_errors(value)
            return all(self._partial and self._is_omitted_field(error) for error in errors)

    def _is_omitted_field(self, error: Any) -> bool:
        """Return whether a validation error reports only that compared fields are absent."""
        if error.validator != "required":
            return False
        parent_path = "".join(f"{key}." for key in error.absolute_path)
        missing_keys = (key for key in error.validator_value if key not in error.instance)
        return all(
            any(f"{field}.".startswith(f"{parent_path}{key}.") for field in self._fields)
            for key in missing_keys
        )

    def _select_fields(self, value: Any) -> dict[str, Any]:
        """Return the compared fields that `value` has, by path."""
        selection = {}
        for path in self._fields:
            with suppress(LookupError, TypeError, ValueError):
                selection[path] = _get_field(value, path)
        return selection

    def _is_complete(self, selection: dict[str, Any]) -> bool:
        return all(path in selection for path in self._fields)


def _get_field(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value[int(key) if isinstance(value, list) else key]
    return value


def _score_fields(selection: dict[str, Any], gold: dict[str, Any]) -> float:
    # Serialized values are compared because Python finds True equal to 1.
    correct_count = sum(
        serialize_value(value) == serialize_value(gold[path]) for path, value in selection.items()
    )
    return correct_count / len(gold)
