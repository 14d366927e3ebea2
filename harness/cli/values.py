"""Converters from a flag's text to its value, for argparse's `type` parameter."""

import json
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.validation import StrictModel, format_validation_error

type Converter = Callable[[str], Any]


def build_converter(annotation: Any) -> Converter:
    """Return a converter that validates text against the pydantic type `annotation`."""

    def convert_text(text: str) -> Any:
        adapter = TypeAdapter(annotation, config=StrictModel.model_config)
        try:
            return adapter.validate_python(text)
        except ValidationError as error:
            raise ArgumentTypeError(format_validation_error(error)) from None

    return convert_text


def parse_json(text: str) -> Any:
    """Parse a JSON document."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArgumentTypeError(f"invalid JSON: {error}") from None


def parse_key_value(text: str) -> tuple[str, str]:
    """Parse `KEY=VALUE`. Whitespace in the value is preserved."""
    return _split_pair(text, separator_pattern="=", expected_syntax="KEY=VALUE")


def parse_header(text: str) -> tuple[str, str]:
    """Parse an HTTP header given as `NAME:VALUE` or `NAME=VALUE`."""
    name, value = _split_pair(text, separator_pattern="[:=]", expected_syntax="NAME:VALUE")
    return name, value.strip()


def _split_pair(text: str, separator_pattern: str, expected_syntax: str) -> tuple[str, str]:
    key, *values = re.split(separator_pattern, text, maxsplit=1)
    if not key.strip() or not values:
        raise ArgumentTypeError(f"expected {expected_syntax}")  # omits `text`, a possible secret
    return key.strip(), values[0]
