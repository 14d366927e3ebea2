"""Converts settings to the form that a run file holds: JSON, absolute paths and no secrets."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from harness.redaction import (
    REDACTED,
    find_secrets,
    is_secret_name,
    redact_command_arguments,
    redact_embedded_credentials,
)

_LITERAL_SETTINGS = ("model", "system")  # never a path and never a secret
_NON_PATH_SETTINGS = (*_LITERAL_SETTINGS, "name")
_STORED_OBJECT = re.compile(rf"[\w<>]+ {re.escape(REDACTED)}")
_URL_PREFIX = re.compile(r"[\w+.:-]+://")
_OBJECT_NAME_SUFFIX = re.compile(r"(?<=\.py):\w+$")


def serialize_setting(value: Any, name: str = "") -> Any:
    """Return `value`, the setting called `name` or a dict of settings, as it is stored."""
    return _map_values(value, name, lambda leaf, key: _make_absolute(_redact_value(leaf, key), key))


def redact_setting(value: Any, name: str = "") -> Any:
    """Return `value` without secrets and Python objects. Paths stay as they are."""
    return _map_values(value, name, _redact_value)


def find_withheld_settings(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values that a run file does not hold, by their dotted names."""
    stored_values = dict(flatten_settings(redact_setting(keywords)))
    return {
        path: value
        for path, value in flatten_settings(keywords)
        if str(stored_values.get(path)).count(REDACTED) > str(value).count(REDACTED)
    }


def select_settings(
    keywords: Mapping[str, Any], paths: Collection[str], prefix: str = ""
) -> dict[str, Any]:
    """Return the part of `keywords` that holds the values with the dotted names `paths`."""
    selected = {}
    for name, value in keywords.items():
        if prefix + name in paths:
            selected[name] = value
        elif isinstance(value, dict) and (
            nested := select_settings(value, paths, f"{prefix}{name}.")
        ):
            selected[name] = nested
    return selected


def is_python_object(stored_value: Any) -> bool:
    """Whether a stored value stands for a Python object, which no flag can supply."""
    return isinstance(stored_value, str) and _STORED_OBJECT.fullmatch(stored_value) is not None


def flatten_settings(keywords: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value that is not a dict with its dotted name, such as "judge.options.key"."""
    for name, value in keywords.items():
        if isinstance(value, dict):
            yield from flatten_settings(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _map_values(value: Any, name: str, convert: Callable[[Any, str], Any]) -> Any:
    if isinstance(value, dict):
        if name == "headers":
            return dict.fromkeys(value, REDACTED)
        return {key: _map_values(element, str(key), convert) for key, element in value.items()}
    if isinstance(value, list | tuple):
        return [_map_values(element, name, convert) for element in value]
    return convert(value, name)


def _redact_value(value: Any, name: str) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if not isinstance(value, str | os.PathLike):
        return f"{getattr(value, '__name__', type(value).__name__)} {REDACTED}"
    text = os.fspath(value)
    if name in _LITERAL_SETTINGS:
        return text
    if is_secret_name(name):
        return REDACTED
    if name == "mcp":
        text = redact_command_arguments(text)
    if _URL_PREFIX.match(text) or any(find_secrets({name: text})):
        return redact_embedded_credentials(text)
    return text


def _make_absolute(value: Any, name: str) -> Any:
    """Make a path, or a `file.py:name` reference, usable from any working directory."""
    if not isinstance(value, str) or name in _NON_PATH_SETTINGS:
        return value
    path = _OBJECT_NAME_SUFFIX.sub("", value)
    # os.path is used because pathlib would normalise the `:name` suffix along with the path.
    if "." in path and os.path.isfile(path):  # noqa: PTH113
        return os.path.abspath(value)  # noqa: PTH100
    return value
