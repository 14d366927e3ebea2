"""Gold tool calls, whose arguments may have several allowed values, and how calls match them.

In the canonical form of a gold, `{"any_of": [...], "optional": true}` stands for such a value.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.answers.call_syntax import WrittenCall

_ALTERNATIVES_KEY = "any_of"
_OPTIONAL_KEY = "optional"
_OMITTED_VALUE = ""  # BFCL's notation for an optional argument
_NUMERIC_TYPES = ("number", "integer")
_NON_ARRAY_TYPES = (*_NUMERIC_TYPES, "string", "boolean", "object")


def convert_gold_arguments(call: WrittenCall, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of a gold call in canonical form. `schema` describes its parameters."""
    arguments = {}
    for name, value in call.arguments.items():
        parameter = schema.get("properties", {}).get(name)
        parameter = parameter if isinstance(parameter, dict) else {}
        if not _is_alternative_list(value, parameter, call.is_short_form):
            arguments[name] = value
        elif call.is_short_form:
            arguments[name] = _convert_alternatives([_convert_nested(each) for each in value])
        else:
            arguments[name] = _convert_alternatives(value)
    _check_alternatives(arguments)
    return arguments


def _is_alternative_list(value: Any, parameter: Mapping[str, Any], is_short_form: bool) -> bool:
    """Return whether `value` is a list of allowed values, and not itself the allowed value."""
    if not (value and isinstance(value, list)):
        return False
    if not is_short_form:
        return parameter.get("type") in _NON_ARRAY_TYPES
    if parameter.get("type") != "array":
        return True
    element_schema = parameter.get("items")
    is_numeric = isinstance(element_schema, dict) and element_schema.get("type") in _NUMERIC_TYPES
    if is_numeric and any(isinstance(each, str) for each in value):
        return True  # BFCL allows a variable's name in place of an array
    return any(isinstance(each, list) or each == _OMITTED_VALUE for each in value)


def _convert_nested(value: Any) -> Any:
    """In BFCL's form, each key of an object within an argument also lists its allowed values."""
    if isinstance(value, list):
        return [_convert_nested(element) for element in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _convert_alternatives(_convert_nested(child))
        if child and isinstance(child, list)
        else child
        for key, child in value.items()
    }


def _convert_alternatives(values: list[Any]) -> Any:
    if _OMITTED_VALUE not in values:
        return values[0] if len(values) == 1 else {_ALTERNATIVES_KEY: values}
    if not all(isinstance(value, str) for value in values):
        values = [value for value in values if value != _OMITTED_VALUE]
    return {_ALTERNATIVES_KEY: values, _OPTIONAL_KEY: True}


def _is_alternatives(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() - {_OPTIONAL_KEY} == {_ALTERNATIVES_KEY}


def _check_alternatives(value: Any) -> None:
    if _is_alternatives(value):
        alternatives = value[_ALTERNATIVES_KEY]
        if not (alternatives and isinstance(alternatives, list)):
            raise ValueError(f"{_ALTERNATIVES_KEY} must be a list of at least one value")
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            _check_alternatives(child)


class CallMatcher:
    """Compares calls with gold calls. Two strings match if their normalized forms are equal."""

    def __init__(self, normalize_string: Callable[[str], str]) -> None:
        self._normalize_string = normalize_string

    def match_calls(self, calls: Sequence[Any], gold_calls: Sequence[Any]) -> bool:
        """Return whether `calls` and `gold_calls` can be paired one to one, in any order."""
        if len(calls) != len(gold_calls):
            return False
        candidates = [
            [index for index, gold in enumerate(gold_calls) if self._match_call(call, gold)]
            for call in calls
        ]
        return _has_perfect_matching(candidates)

    def _match_call(self, call: Mapping[str, Any], gold: Mapping[str, Any]) -> bool:
        return call["name"] == gold["name"] and self._match_object(
            call["arguments"], gold["arguments"]
        )

    def _match_object(self, value: Mapping[str, Any], gold: Mapping[str, Any]) -> bool:
        omitted_values = (gold[key] for key in gold.keys() - value.keys())
        if not all(_is_alternatives(each) and each.get(_OPTIONAL_KEY) for each in omitted_values):
            return False
        return all(key in gold and self._match_value(value[key], gold[key]) for key in value)

    def _match_value(self, value: Any, gold: Any) -> bool:
        if _is_alternatives(gold):
            return any(self._match_value(value, each) for each in gold[_ALTERNATIVES_KEY])
        if type(value) is not type(gold):  # both sides have 5.0 as 5, and True is not 1
            return False
        if isinstance(gold, dict):
            return self._match_object(value, gold)
        if isinstance(gold, list):
            return len(value) == len(gold) and all(map(self._match_value, value, gold, strict=True))
        if isinstance(gold, str):
            return self._normalize_string(value) == self._normalize_string(gold)
        return bool(value == gold)


def _has_perfect_matching(candidates: Sequence[Sequence[int]]) -> bool:
    """Return whether each call can have a gold call of its own, by Kuhn's algorithm.

    Taking the first candidate of each call fails where the allowed values of gold calls overlap.
    """
    call_index_by_gold: dict[int, int] = {}

    def assign_call(call_index: int, visited: set[int]) -> bool:
        for gold_index in candidates[call_index]:
            if gold_index in visited:
                continue
            visited.add(gold_index)
            previous_index = call_index_by_gold.get(gold_index)
            if previous_index is None or assign_call(previous_index, visited):
                call_index_by_gold[gold_index] = call_index
                return True
        return False

    return all(assign_call(call_index, set()) for call_index in range(len(candidates)))
