"""Parse the lists and dicts that a CSV file or a workbook stores as text."""

import ast
from contextlib import suppress
from typing import Any

from harness.plugins import parse_json_or_text

_MAX_PYTHON_LITERAL_LENGTH = 100_000


def parse_literal(cell: Any) -> Any:
    """Return the list or dict that `cell` spells in JSON or, as pandas writes it, in Python.

    Any other `cell` is returned unchanged.
    """
    if not (isinstance(cell, str) and cell.startswith(("[", "{"))):
        return cell
    value = parse_json_or_text(cell)
    if isinstance(value, str) and len(cell) < _MAX_PYTHON_LITERAL_LENGTH:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return value
