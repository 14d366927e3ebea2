"""Find JSON values in a text, serialize them canonically, and validate them by a schema."""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from harness.errors import InputError, truncate_text
from harness.tables.row import to_json_value

_MAX_DECODE_FAILURES = 200
_MAX_SCHEMA_ERROR_LENGTH = 200
_VALUE_START = re.compile(r'\{\s*["}]|\[\s*(?:[-\d"\[\]{]|true|false|null)')
_EXTERNAL_REFERENCE = re.compile(r'"\$ref": "[^#]')
_DECODER = json.JSONDecoder(strict=False)


def parse_json(text: str) -> Any:
    """Return the value of `text`, or raise `ValueError` unless the whole text is JSON."""
    try:
        return to_json_value(json.loads(text, parse_constant=_reject_constant), "the JSON")
    except RecursionError, InputError:
        raise ValueError("the JSON is nested too deeply") from None


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def rank_json_values(text: str) -> list[Any]:
    """Return the JSON values in `text`, starting with the one most likely to be the answer."""
    # Objects take precedence over arrays, because "[1]" in prose is usually a citation.
    return sorted(iterate_json_values(text), key=lambda value: isinstance(value, dict))[::-1]


def iterate_json_values(text: str) -> Iterator[Any]:
    """Yield the top-level JSON objects and arrays that are embedded in `text`."""
    index = 0
    failure_count = 0
    while failure_count < _MAX_DECODE_FAILURES and (start := _VALUE_START.search(text, index)):
        try:
            value, index = _DECODER.raw_decode(text, start.start())
            yield to_json_value(value, "")
        except RecursionError:
            return
        except (ValueError, InputError) as error:
            index = max(getattr(error, "pos", 0), start.end(), index)
            failure_count += 1


def serialize_value(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def build_validator(schema: dict[str, Any]) -> Any:
    """Return a validator that makes no request, or raise `ValueError` for a bad `schema`."""
    import jsonschema
    from referencing import Registry

    validator_class = jsonschema.validators.validator_for(schema)
    try:
        validator_class.check_schema(schema)
    except jsonschema.SchemaError as error:
        message = truncate_text(error.message, _MAX_SCHEMA_ERROR_LENGTH)
        raise ValueError(f"schema: {message}") from None
    if _EXTERNAL_REFERENCE.search(json.dumps(schema)):
        raise ValueError("schema: a $ref may point only within the schema")
    return validator_class(schema, registry=Registry())
