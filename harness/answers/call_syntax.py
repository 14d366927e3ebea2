"""Parse tool calls that are written as text, in JSON or as Python calls."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any, NamedTuple

from harness.answers.json_values import iterate_json_values, parse_json
from harness.errors import InputError
from harness.tables.row import to_json_value

_MAX_PYTHON_LENGTH = 20_000
_ARGUMENT_KEYS = ("arguments", "parameters", "input", "args")
_CODE_FENCE = re.compile(r"```\w*\n(.*)\n[ \t]*```", re.DOTALL)
_PYTHON_CALL_START = re.compile(r"\[?\s*[\w.]+\(")
_JSON_CONSTANTS = {"true": True, "false": False, "null": None}


class WrittenCall(NamedTuple):
    """A call. `is_short_form` is true for `{NAME: ARGUMENTS}`, which is BFCL's form."""

    name: str
    arguments: dict[str, Any]
    is_short_form: bool = False


def parse_calls(text: str) -> list[WrittenCall]:
    """Return the calls that make up the whole of `text`, or raise `ValueError`."""
    text = text.strip()
    if fence := _CODE_FENCE.fullmatch(text):
        text = fence[1].strip()
    if _PYTHON_CALL_START.match(text):
        return _parse_python_calls(text)
    try:
        document = parse_json(text)
    except ValueError as error:
        raise ValueError(f"it is neither JSON nor a list of Python calls ({error})") from None
    return [_parse_json_call(value) for value in _list_call_values(document)]


def find_calls(text: str) -> list[WrittenCall]:
    """Return the calls of a reply. Among other text, a call needs both a name and arguments."""
    with suppress(ValueError):
        return parse_calls(text)
    calls = []
    for document in iterate_json_values(text):
        for value in _list_call_values(document):
            with suppress(ValueError):
                calls.append(_parse_json_call(value, is_embedded=True))
    return calls


def _list_call_values(document: Any) -> list[Any]:
    if isinstance(document, dict) and "tool_calls" in document:  # an assistant message
        document = document["tool_calls"] or []
    return document if isinstance(document, list) else [document]


def _parse_json_call(value: Any, *, is_embedded: bool = False) -> WrittenCall:
    if not isinstance(value, dict):
        raise ValueError("a call must be an object with a name and arguments")
    if isinstance(value.get("function"), dict):  # OpenAI's form
        value = value["function"]
    name = value.get("name") or value.get("tool")
    if isinstance(name, str):
        keys = [key for key in _ARGUMENT_KEYS if key in value]
        if keys or (len(value) == 1 and not is_embedded):
            return WrittenCall(name, _parse_arguments(value[keys[0]] if keys else None))
    elif len(value) == 1 and not is_embedded:
        [(name, arguments)] = value.items()
        if arguments:
            arguments = _parse_arguments(arguments)
        if isinstance(arguments, dict):
            return WrittenCall(name, arguments, is_short_form=True)
    raise ValueError("a call needs the keys name and arguments")


def _parse_arguments(arguments: Any) -> dict[str, Any]:
    if arguments in (None, ""):
        return {}
    if isinstance(arguments, str):
        arguments = parse_json(arguments)
    if not isinstance(arguments, dict):
        raise ValueError("the arguments of a call must be an object")
    return arguments


def _parse_python_calls(text: str) -> list[WrittenCall]:
    """Parse `f(a=1)` or `[f(a=1), g()]`. Nothing is executed."""
    if len(text) > _MAX_PYTHON_LENGTH:
        raise ValueError(f"Python calls are limited to {_MAX_PYTHON_LENGTH:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):  # of invalid escape sequences
            body = ast.parse(text, mode="eval").body
        nodes = body.elts if isinstance(body, ast.List | ast.Tuple) else [body]
        return [_parse_python_call(node) for node in nodes]
    except SyntaxError, RecursionError, MemoryError, TypeError, InputError:
        raise ValueError("it is neither JSON nor a list of Python calls") from None


def _parse_python_call(node: ast.expr) -> WrittenCall:
    if not isinstance(node, ast.Call) or node.args:
        raise ValueError("a Python call must name each argument, as in f(city='Oslo')")
    arguments = {keyword.arg: _evaluate_literal(keyword.value) for keyword in node.keywords}
    return WrittenCall(ast.unparse(node.func), to_json_value(arguments, ""))


def _evaluate_literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id in _JSON_CONSTANTS:
        return _JSON_CONSTANTS[node.id]
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise ValueError(f"{ast.unparse(node)} is not a literal value") from None
