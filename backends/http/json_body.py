"""Builds and parses the JSON bodies of requests and responses."""

import json
from typing import Any

# What indexing and validating a body of an unexpected shape can raise.
MALFORMED_BODY_ERRORS = (LookupError, TypeError, AttributeError, ValueError, RecursionError)


def remove_unset_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """Return `fields` without None values: providers refuse nulls for unsupported fields."""
    return {name: value for name, value in fields.items() if value is not None}


def parse_json_body(content: bytes) -> Any:
    """Return the JSON value in `content`, or its text if it is not JSON."""
    text = content.decode(errors="replace")
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text


def parse_json_lines(content: bytes) -> list[Any]:
    return [json.loads(line) for line in content.splitlines() if line.strip()]


def parse_object_id(content: bytes) -> str:
    return str(json.loads(content)["id"])


def get_string(body: Any, key: str) -> str | None:
    """Return `body[key]` if it is a non-empty string, so that an odd value loses no reply."""
    value = body.get(key)
    return value if value and isinstance(value, str) else None


def join_parts(parts: list[Any], part_type: str) -> str:
    """Concatenate the content parts of the form `{"type": part_type, part_type: "..."}`."""
    return "".join(part[part_type] for part in parts if part["type"] == part_type)
