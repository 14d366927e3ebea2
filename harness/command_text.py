"""Formats API keywords as a shell command or a Python call, for the advice in messages.

A secret is never printed. It becomes a variable, so the command fails until that is set.
"""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from harness.settings import JUDGE_ROLE, drop_unset_keywords, get_flag_name, wrap_task_dict
from harness.stored_settings import (
    find_withheld_settings,
    flatten_settings,
    is_python_object,
    redact_setting,
)


def format_command(
    command_name: str,
    argument: Any,
    keywords: Mapping[str, Any],
    withheld_paths: Collection[str] = (),
) -> str:
    """Return `harness COMMAND ARGUMENT` with a flag for each keyword.

    No flag can supply a Python object, so if there is one, the result is a call of the Python API.
    `withheld_paths` are the dotted names of values that are already redacted in `keywords`.
    """
    values = {**keywords, "task": wrap_task_dict(keywords.get("task"))}
    secret_paths = {*withheld_paths, *find_withheld_settings(values)}
    values = redact_setting(drop_unset_keywords(values))
    argument = redact_setting(wrap_task_dict(argument))
    if is_python_object(argument) or any(
        is_python_object(value) for _, value in flatten_settings(values)
    ):
        return _format_python_call(command_name, argument, values, secret_paths)
    words = _iter_flag_words(values, secret_paths, "")
    return " ".join(["harness", command_name, shlex.quote(argument), *words])


def _format_python_call(
    function_name: str, argument: str, keywords: Mapping[str, Any], secret_paths: set[str]
) -> str:
    def format_value(path: str, value: Any) -> str:
        if path in secret_paths or is_python_object(value):
            return _to_identifier(path)
        if not isinstance(value, dict):
            return repr(value)
        entries = (f"{key!r}: {format_value(f'{path}.{key}', each)}" for key, each in value.items())
        return f"{{{', '.join(entries)}}}"

    arguments = ["task" if is_python_object(argument) else repr(argument)]
    arguments += [f"{name}={format_value(name, value)}" for name, value in keywords.items()]
    return f"harness.{function_name}({', '.join(arguments)})"


def _iter_flag_words(
    keywords: Mapping[str, Any], secret_paths: set[str], role: str
) -> Iterator[str]:
    for name, value in keywords.items():
        if value is False:
            continue
        if name == JUDGE_ROLE:
            yield from _iter_flag_words(value, secret_paths, JUDGE_ROLE)
            continue
        flag = get_flag_name(name).replace("--", f"--{role}-") if role else get_flag_name(name)
        if value is True:
            yield flag
            continue
        for word in _quote_values(f"{role}.{name}" if role else name, value, secret_paths):
            yield f"{flag}={word}" if word.lstrip("'").startswith("-") else f"{flag} {word}"


def _quote_values(path: str, value: Any, secret_paths: set[str]) -> list[str]:
    """Return the shell word for each occurrence of the flag."""
    if path.endswith("extra_body"):
        has_secret = any(each.startswith(f"{path}.") for each in secret_paths)
        return [_format_variable(path) if has_secret else shlex.quote(json.dumps(value))]
    if path in secret_paths:
        return [_format_variable(path)]
    if isinstance(value, dict):
        return [
            shlex.quote(f"{key}=") + _format_variable(key)
            if f"{path}.{key}" in secret_paths
            else shlex.quote(f"{key}={option if isinstance(option, str) else json.dumps(option)}")
            for key, option in value.items()
        ]
    texts = [str(element) for element in value] if isinstance(value, list) else [str(value)]
    return [",".join(texts)] if path.endswith("price") else list(map(shlex.quote, texts))


def _format_variable(name: str) -> str:
    return f'"${{HARNESS_{_to_identifier(name).upper()}:?}}"'


def _to_identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "_", name)
