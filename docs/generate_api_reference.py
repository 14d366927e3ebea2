"""Writes api-reference.md from the docstrings: `uv run python docs/generate_api_reference.py`."""

import inspect
from annotationlib import Format
from itertools import groupby
from pathlib import Path

import griffe

import harness
from harness.settings import Endpoint, Settings, SweepSettings, get_flag_name, get_flags

OUTPUT_PATH = Path(__file__).with_name("api-reference.md")
INTRODUCTION = """# API reference

This page is generated from the docstrings. [The Python API](python-api.md) shows how to use it.
Every name is imported from `harness`."""
SECTION_TITLES = {"parameters": "argument", "attributes": "attribute", "raises": "raises"}


def build_reference():
    names = sorted((name for name in harness.__all__ if is_documented(name)), key=find_chapter)
    parts = [INTRODUCTION, "## Settings", format_settings()]
    for (_, title), chapter_names in groupby(names, key=find_chapter):
        parts.append(f"## {title}")
        for name in chapter_names:
            parts += format_object(name, getattr(harness, name), "###")
    return "\n\n".join(parts) + "\n"


def is_documented(name):
    value = getattr(harness, name)
    return (inspect.isfunction(value) or inspect.isclass(value)) and bool(value.__doc__)


def find_chapter(name):
    value = getattr(harness, name)
    if value.__module__.startswith("harness.api"):
        return 0, "Functions"
    if value.__module__.startswith("harness.results"):
        return 1, "Results"
    if inspect.isclass(value) and issubclass(value, BaseException):
        return 3, "Errors"
    return 2, "Writing tasks, backends and scorers"


def format_settings():
    rows = [
        (f"`{name}`", f"`{get_flag_name(name)}`", flag.help)
        for model in (Endpoint, Settings, SweepSettings)
        for name, flag in get_flags(model).items()
    ]
    return format_table(("keyword", "flag", "meaning"), rows)


def format_object(name, value, heading):
    parts = [f"{heading} `{name}{format_signature(value)}`", *format_docstring(value)]
    if inspect.isclass(value):
        for method_name, method in inspect.getmembers_static(value, inspect.isfunction):
            is_own = method.__module__.startswith("harness") and method.__doc__
            if is_own and not method_name.startswith("_") and is_public_method(value, method_name):
                parts += format_object(f"{name}.{method_name}", method, "####")
    return parts


def is_public_method(owner, method_name):
    """Results have methods for the display code, which are not part of the API."""
    return not owner.__module__.startswith("harness.results") or method_name == "to_pandas"


def format_signature(value):
    if not inspect.isfunction(value):
        return ""
    signature = inspect.signature(value, annotation_format=Format.FORWARDREF)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters))


def format_docstring(value):
    for section in griffe.Docstring(inspect.getdoc(value)).parse("google", warnings=False):
        kind = section.kind.value
        if kind == "text":
            yield section.value
        elif kind in SECTION_TITLES:
            rows = [
                (f"`{getattr(entry, 'name', None) or entry.annotation}`", entry.description)
                for entry in section.value
            ]
            yield format_table((SECTION_TITLES[kind], "meaning"), rows)
        elif kind in ("returns", "yields"):
            text = " ".join(" ".join(entry.description.split()) for entry in section.value)
            yield f"**{kind.capitalize()}:** {text}"


def format_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in line) + " |"
        for line in lines
    )


if __name__ == "__main__":
    OUTPUT_PATH.write_text(build_reference(), encoding="utf-8")
