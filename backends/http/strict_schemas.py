"""Finds what OpenAI's and Anthropic's strict modes refuse in an output schema."""

import re
from collections.abc import Iterator
from copy import deepcopy
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from harness import InputError

type Schema = dict[str, Any]

_MAPPING_KEYWORDS = ("properties", "$defs", "definitions")
_LIST_KEYWORDS = ("anyOf", "oneOf", "allOf", "prefixItems")

_OPENAI_REFUSED_KEYWORDS = ("allOf", "oneOf", "not", "if", "dependentRequired", "dependentSchemas")
_OPENAI_MAX_PROPERTY_COUNT = 5000
_OPENAI_MAX_DEPTH = 10
_OPENAI_MAX_ENUM_VALUE_COUNT = 1000

_ANTHROPIC_REFUSED_KEYWORDS = (
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "maxItems",
)
_ANTHROPIC_MAX_OPTIONAL_COUNT = 24
_ANTHROPIC_MAX_UNION_COUNT = 16
_LOOKAROUND_OR_BACKREFERENCE = re.compile(r"(?<!\\)(\(\?<?[=!]|\\[1-9])")


class _Node(NamedTuple):
    schema: Schema
    pointer: str  # a JSON Pointer such as "#/properties/name"
    depth: int  # the number of enclosing objects


def raise_schema_violation(violations: Iterator[str], provider_name: str) -> None:
    """Raise `InputError` with the first of `violations`, if there is one."""
    if violation := next(violations, None):
        raise InputError(f"{provider_name}'s strict mode refuses the output schema: {violation}")


def find_openai_violations(schema: Schema) -> Iterator[str]:
    """Yield a description of each part of `schema` that OpenAI refuses."""
    if schema.get("type") != "object" or "anyOf" in schema:
        yield 'the root must have "type": "object", and no "anyOf"'
    nodes = list(_walk_schema(schema))
    for node in nodes:
        yield from _find_common_violations(node, _OPENAI_REFUSED_KEYWORDS)
        for name in _list_optional_properties(node.schema):
            yield (
                f'{node.pointer} must list {name!r} in "required". To make it optional, allow '
                "the type null"
            )
    property_count = sum(len(node.schema.get("properties", ())) for node in nodes)
    yield from _check_count("properties", property_count, _OPENAI_MAX_PROPERTY_COUNT)
    enum_value_count = sum(len(node.schema.get("enum", ())) for node in nodes)
    yield from _check_count("enum values", enum_value_count, _OPENAI_MAX_ENUM_VALUE_COUNT)
    depth = max(node.depth for node in nodes)
    yield from _check_count("levels of nesting", depth, _OPENAI_MAX_DEPTH)


def find_anthropic_violations(schema: Schema) -> Iterator[str]:
    """Yield a description of each part of `schema` that Anthropic refuses."""
    nodes = list(_walk_schema(schema))
    for node in nodes:
        yield from _find_common_violations(node, _ANTHROPIC_REFUSED_KEYWORDS)
        if node.schema.get("minItems", 0) > 1:
            yield f'"minItems" at {node.pointer} must be 0 or 1'
        if _LOOKAROUND_OR_BACKREFERENCE.search(node.schema.get("pattern", "")):
            yield f'"pattern" at {node.pointer} has a lookaround or a backreference'
    optional_count = sum(len(_list_optional_properties(node.schema)) for node in nodes)
    yield from _check_count("optional properties", optional_count, _ANTHROPIC_MAX_OPTIONAL_COUNT)
    union_count = sum(_is_union(node.schema) for node in nodes)
    yield from _check_count("unions or nullable types", union_count, _ANTHROPIC_MAX_UNION_COUNT)
    if _is_recursive(nodes):
        yield 'it is recursive through "$ref"'


def isolate_references(schema: Schema) -> Schema:
    """Return an equivalent schema in which `$ref` has no sibling keywords, which OpenAI refuses.

    Pydantic writes such siblings for a nested model or enum that has a description or a default.
    """
    if not _list_references_with_siblings(schema):
        return schema
    schema = deepcopy(schema)
    for subschema in _list_references_with_siblings(schema):
        subschema["anyOf"] = [{"$ref": subschema.pop("$ref")}]
    return schema


def _list_references_with_siblings(schema: Schema) -> list[Schema]:
    references = [node.schema for node in _walk_schema(schema) if "$ref" in node.schema]
    return [each for each in references if len(each) > 1 and "anyOf" not in each]


def _walk_schema(schema: Any, pointer: str = "#", depth: int = 0) -> Iterator[_Node]:
    """Yield `schema` and its subschemas. A property's name is never taken for a keyword."""
    if not isinstance(schema, dict):
        return
    yield _Node(schema, pointer, depth)
    for keyword, value in schema.items():
        if keyword in _MAPPING_KEYWORDS:
            child_depth = depth + 1 if keyword == "properties" else depth
            for name, child in value.items():
                yield from _walk_schema(child, f"{pointer}/{keyword}/{name}", child_depth)
        elif keyword in _LIST_KEYWORDS:
            for index, child in enumerate(value):
                yield from _walk_schema(child, f"{pointer}/{keyword}/{index}", depth)
        elif keyword == "items":
            yield from _walk_schema(value, f"{pointer}/{keyword}", depth)


def _find_common_violations(node: _Node, refused_keywords: tuple[str, ...]) -> Iterator[str]:
    for keyword in node.schema:
        if keyword in refused_keywords:
            yield f'"{keyword}" at {node.pointer} is not supported'
    if _is_object(node.schema) and node.schema.get("additionalProperties") is not False:
        yield f'the object at {node.pointer} must have "additionalProperties": false'
    if not node.schema.get("$ref", "#").startswith("#"):
        yield f'"$ref" at {node.pointer} refers to another document'


def _check_count(label: str, count: int, max_count: int) -> Iterator[str]:
    if count > max_count:
        yield f"it has {count:,} {label}, above the limit of {max_count:,}"


def _is_object(schema: Schema) -> bool:
    # "type" is one name or a list of names.
    return "properties" in schema or "object" in schema.get("type", ())


def _is_union(schema: Schema) -> bool:
    return "anyOf" in schema or isinstance(schema.get("type"), list)


def _list_optional_properties(schema: Schema) -> list[str]:
    required_names = set(schema.get("required", ()))
    return [name for name in schema.get("properties", ()) if name not in required_names]


def _is_recursive(nodes: list[_Node]) -> bool:
    references = {node.pointer: node.schema["$ref"] for node in nodes if "$ref" in node.schema}
    # Each referenced schema depends on the targets of the references inside it.
    graph = {
        target: [inner for pointer, inner in references.items() if _is_inside(pointer, target)]
        for target in references.values()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False


def _is_inside(pointer: str, ancestor: str) -> bool:
    return f"{pointer}/".startswith(f"{ancestor}/")
