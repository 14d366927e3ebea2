"""Parse a subset of YAML in which `no` and `007` are strings and alias expansion is bounded."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from harness.errors import InputError
from harness.plugins import parse_json_or_text
from harness.tables.source import decode_text

_MAX_FILE_BYTES = 2**20
_MAX_VALUE_COUNT = 100_000
_MAX_CHARACTER_COUNT = 10 * 2**20
_MAX_DEPTH = 40
_UNQUOTED_TEMPLATE = re.compile(r"^ *\w+: \{\{", re.M)
_JSON_LITERAL = re.compile(r"(?:true|false|null|-?\d[\d.eE+-]*)\Z")
# The values of these keys are compared with cells or inserted into paths, so 3.10 is not 3.1.
_VERBATIM_KEYS = ("where", "parts")


class _Dumper(yaml.SafeDumper):
    """Also quotes the strings that only this subset would read as numbers, such as `1e3`."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _JSON_LITERAL, None)


def format_yaml(keys: Mapping[str, Any]) -> str:
    """Return the text that `parse_yaml` reads as `keys`, which is empty if there are none."""
    return yaml.dump(keys, Dumper=_Dumper, allow_unicode=True, sort_keys=False) if keys else ""


def parse_yaml(path: Path) -> dict[str, Any]:
    """Return the top-level mapping of the task file `path`."""
    if not path.is_file():
        raise InputError(f"task file not found: {path}")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} exceeds the limit of 1 MB for a task file")
    text = decode_text(path.read_bytes(), str(path))
    try:
        _check_depth(text, path)
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", error)
        hint = (
            ". A value that starts with {{ needs quotes" if _UNQUOTED_TEMPLATE.search(text) else ""
        )
        raise InputError(f"{location}: not YAML ({problem}){hint}") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} must contain keys such as data, prompt, gold and answer")
    keys: dict[str, Any] = _NodeConverter(path).convert_node(root, depth=0)
    return keys


def _check_depth(text: str, path: Path) -> None:
    """Reject deep nesting while scanning, because PyYAML's scanner is quadratic in the depth."""
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _MAX_DEPTH:
            raise InputError(f"{path} is nested deeper than the limit of {_MAX_DEPTH} levels")


class _NodeConverter:
    """Convert YAML nodes to Python values, counting each expansion of an alias."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._value_count = 0
        self._character_count = 0

    def convert_node(self, node: yaml.Node, depth: int, is_verbatim: bool = False) -> Any:
        self._value_count += 1
        if (
            self._value_count > _MAX_VALUE_COUNT
            or self._character_count > _MAX_CHARACTER_COUNT
            or depth > _MAX_DEPTH
        ):
            raise self._create_error(
                node,
                f"with aliases expanded, the file exceeds the limit of {_MAX_VALUE_COUNT:,} "
                f"values, {_MAX_CHARACTER_COUNT >> 20} MB or {_MAX_DEPTH} levels",
            )
        if isinstance(node, yaml.ScalarNode):
            return self._convert_scalar(node, is_verbatim)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert_node(child, depth + 1, is_verbatim) for child in node.value]
        return self._convert_mapping(node, depth, is_verbatim)

    def _convert_scalar(self, node: yaml.ScalarNode, is_verbatim: bool) -> Any:
        self._character_count += len(node.value)
        if node.style:  # a quoted or block scalar
            return node.value
        if node.value == "null" or (not is_verbatim and _JSON_LITERAL.match(node.value)):
            return parse_json_or_text(node.value)
        return node.value or None

    def _convert_mapping(self, node: yaml.Node, depth: int, is_verbatim: bool) -> dict[str, Any]:
        mapping = {}
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._create_error(node, 'a template needs quotes, as in "{{ answer }}"')
            if key.value in mapping:
                raise self._create_error(key, f"the key {key.value} occurs twice")
            is_verbatim_key = depth == 0 and key.value in _VERBATIM_KEYS
            mapping[key.value] = self.convert_node(child, depth + 1, is_verbatim or is_verbatim_key)
        return mapping

    def _create_error(self, node: yaml.Node, cause: str) -> InputError:
        return InputError(f"{self._path}, line {node.start_mark.line + 1}: {cause}")
