"""Convert the tool definitions of a data file to the form that a request carries."""

import re
from typing import Any

from harness.answers.json_values import parse_json
from harness.messages import ToolSpec

_MAX_NAME_LENGTH = 64
_INVALID_NAME_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_JSON_TYPES_BY_PYTHON_TYPE = {
    "bool": "boolean",
    "dict": "object",
    "float": "number",
    "int": "integer",
    "list": "array",
    "str": "string",
    "tuple": "array",
}


def parse_tool_specs(definitions: Any) -> list[ToolSpec]:
    """Convert tool definitions in OpenAI's, Anthropic's, MCP's or BFCL's form.

    Python type names become JSON Schema types. In a tool's name, each character that providers
    refuse, such as a dot, becomes an underscore.

    Args:
        definitions: One definition or a list of them, either parsed or as JSON text.

    Returns:
        The tools, in order.

    Raises:
        ValueError: A definition is malformed, or two tools have the same name.
    """
    if isinstance(definitions, str):
        try:
            definitions = parse_json(definitions)
        except ValueError as error:
            raise ValueError(f"the tools are not valid JSON: {error}") from None
    specs: dict[str, ToolSpec] = {}
    for definition in definitions if isinstance(definitions, list) else [definitions]:
        spec = _parse_tool_spec(definition)
        if specs.setdefault(spec["name"], spec) is not spec:
            raise ValueError(f"two tools have the name {spec['name']!r}")
    return list(specs.values())


def normalize_tool_name(name: str) -> str:
    """Return `name` with an underscore for each character that providers refuse."""
    return _INVALID_NAME_CHARACTER.sub("_", name) if name.isascii() else name


def _parse_tool_spec(definition: Any) -> ToolSpec:
    if isinstance(definition, dict):
        definition = definition.get("function") or definition
    if not isinstance(definition, dict):
        raise ValueError("a tool must be an object with a name and parameters")
    schema: Any = next((definition[key] for key in _SCHEMA_KEYS if definition.get(key)), {})
    name = definition.get("name")
    if not schema and "properties" in definition:  # a bare JSON Schema, named by its title
        name = name or definition.get("title")
        schema = {key: value for key, value in definition.items() if key != "name"}
    if not (isinstance(name, str) and name.isascii() and 0 < len(name) <= _MAX_NAME_LENGTH):
        raise ValueError(f"a tool needs a name of 1 to {_MAX_NAME_LENGTH} ASCII characters")
    if not (isinstance(schema, dict) and isinstance(schema.get("properties", {}), dict)):
        raise ValueError(f"the parameters of the tool {name!r} are not a JSON Schema")
    return ToolSpec(
        name=normalize_tool_name(name),
        description=str(definition.get("description") or ""),
        parameters={"type": "object", "properties": {}} | _convert_schema(schema),
    )


def _convert_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    converted = dict(schema)
    converted.pop("optional", None)  # BFCL's own keyword, which repeats `required`
    type_name = schema.get("type")
    if type_name == "any":
        del converted["type"]
    elif isinstance(type_name, str):
        converted["type"] = _JSON_TYPES_BY_PYTHON_TYPE.get(type_name, type_name)
    if "items" in schema or converted.get("type") == "array":  # OpenAI requires `items`
        converted["items"] = _convert_schema(schema.get("items", {}))
    if isinstance(schema.get("properties"), dict):
        converted["properties"] = {
            name: _convert_schema(child) for name, child in schema["properties"].items()
        }
    return converted
