"""Generates argparse flags from the `Flag` annotations in `harness.settings`.

A flag's `dest` is its field's name, which is also the API's keyword.
"""

import re
from argparse import SUPPRESS, ArgumentParser, _ActionsContainer
from collections.abc import Mapping
from typing import Annotated, Any, get_origin

from pydantic import BaseModel

from harness.cli.values import Converter, build_converter, parse_header, parse_json, parse_key_value
from harness.settings import (
    JUDGE_ROLE,
    Endpoint,
    Flag,
    FlagGroup,
    Settings,
    format_long_flag,
    get_flags,
)

type ArgumentOptions = dict[str, Any]  # keyword arguments of `ArgumentParser.add_argument`

_JUDGE_DEST_PREFIX = f"{JUDGE_ROLE}."
_JUDGE_HELP = (
    "Each backend flag has a form for the task's judge: --judge-base-url, --judge-price and so on."
)
_DEFAULT_NOTE = re.compile(r" \(default[^)]*\)")
# A flag with one of these metavars is repeatable, and each value is one entry of a dict.
_PAIR_PARSERS: dict[str | None, Converter] = {
    "KEY=VALUE": parse_key_value,
    "NAME:VALUE": parse_header,
}


def add_setting_flags(
    parser: ArgumentParser,
    changed_by: str | None = None,
    overrides: Mapping[str, ArgumentOptions] | None = None,
) -> None:
    """Add the flag of every setting of a run, including the judge's.

    Args:
        parser: The command's parser.
        changed_by: "resume" or "rescore", to list in the help only the settings that this command
            can change. The other flags are still parsed: they may repeat a stored value.
        overrides: Options that replace the generated ones, by the name of the setting.
    """
    groups = {group: parser.add_argument_group(group) for group in FlagGroup}
    for model in (Settings, Endpoint):
        for name, flag in get_flags(model).items():
            options = _build_argument_options(model, name, flag) | (overrides or {}).get(name, {})
            if changed_by:
                options["help"] = _format_change_help(options, changed_by in flag.changed_by)
            groups[flag.group].add_argument(*_get_flag_names(name, flag), **options)
    _add_judge_flags(parser, list_each_flag=changed_by == "rescore")


def _add_judge_flags(parser: ArgumentParser, list_each_flag: bool) -> None:
    group = parser.add_argument_group(JUDGE_ROLE, None if list_each_flag else _JUDGE_HELP)
    for name, flag in get_flags(Endpoint).items():
        options = _build_argument_options(Endpoint, name, flag)
        options["dest"] = _JUDGE_DEST_PREFIX + name
        options["help"] = _format_change_help(options, list_each_flag)
        long_flag = _get_flag_names(name, flag)[-1]
        group.add_argument(f"--{JUDGE_ROLE}-{long_flag.removeprefix('--')}", **options)


def _format_change_help(options: ArgumentOptions, is_listed: bool) -> str:
    """Return a flag's help without its default, because the run file's value is the default."""
    return _DEFAULT_NOTE.sub("", options["help"]) if is_listed else SUPPRESS


def add_flag(
    parser: _ActionsContainer, model: type[BaseModel], field_name: str, **overrides: Any
) -> None:
    """Add the flag of one field of `model` to a parser or to one of its groups."""
    flag = get_flags(model)[field_name]
    options = _build_argument_options(model, field_name, flag) | overrides
    parser.add_argument(*_get_flag_names(field_name, flag), **options)


def _get_flag_names(field_name: str, flag: Flag) -> list[str]:
    """Return the field's short flag, if it has one, and then its long flag."""
    long_flag = flag.name or format_long_flag(field_name)
    return [flag.short, long_flag] if flag.short else [long_flag]


def build_field_converter(model: type[BaseModel], field_name: str) -> Converter:
    """Return a converter that applies the field's type and constraints."""
    field = model.model_fields[field_name]
    return build_converter(Annotated[field.annotation, *field.metadata])


def _build_argument_options(model: type[BaseModel], field_name: str, flag: Flag) -> ArgumentOptions:
    """Derive how a flag is parsed from its metavar and its field's type."""
    options: ArgumentOptions = {"dest": field_name, "help": flag.help.replace("%", "%%")}
    if flag.metavar is None:
        return options | {"action": "store_true"}
    options["metavar"] = flag.metavar
    if flag.metavar in _PAIR_PARSERS:
        return options | {"action": "append", "type": _PAIR_PARSERS[flag.metavar]}
    if flag.metavar == "JSON":
        return options | {"type": parse_json}
    is_list = get_origin(model.model_fields[field_name].annotation) is list
    if is_list and "," not in flag.metavar:
        return options | {"action": "append"}
    return options | {"type": build_field_converter(model, field_name)}


def build_keywords(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Convert parsed arguments to the API's keywords: pairs become dicts, and `judge` nests."""
    flags = get_flags(Settings) | get_flags(Endpoint)
    keywords: dict[str, Any] = {}
    for destination, value in arguments.items():
        name = destination.removeprefix(_JUDGE_DEST_PREFIX)
        role_keywords = keywords if name == destination else keywords.setdefault(JUDGE_ROLE, {})
        is_pair_list = name in flags and flags[name].metavar in _PAIR_PARSERS
        role_keywords[name] = dict(value) if is_pair_list else value
    return keywords
