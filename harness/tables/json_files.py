"""Read JSON and JSON Lines files."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from harness.errors import InputError
from harness.tables.options import TableOptions
from harness.tables.records import convert_record, convert_records
from harness.tables.row import Row, normalize_column_name
from harness.tables.source import decode_text


def _parse_exact_float(text: str) -> float | str:
    """Keep a JSON number as text if a float would round it."""
    number = float(text)
    is_exact = repr(number) == text or Decimal(repr(number)) == Decimal(text)
    return number if is_exact else text


_DECODER = json.JSONDecoder(
    parse_float=_parse_exact_float, parse_constant=lambda _: None, strict=False
)
_NON_WHITESPACE = re.compile(r"\S")


def read_json(data: bytes, options: TableOptions) -> Iterator[Row]:
    """Read a sequence of JSON objects, or one JSON value that contains the whole table."""
    text = decode_text(data, options.source, options.encoding)
    del data  # release up to 1 GB while the rows are consumed
    offset = 0
    line_number = 1
    while match := _NON_WHITESPACE.search(text, offset):
        start = match.start()
        line_number += text.count("\n", offset, start)
        source_location = f"{options.source}, line {line_number}"
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{options.source}, line {error.lineno}: not JSON ({error.msg})"
            ) from None
        except RecursionError, ValueError, ArithmeticError:
            raise InputError(
                f"{source_location}: the value is nested too deeply, or a number is too long"
            ) from None
        is_only_value = offset == 0 and not _NON_WHITESPACE.search(text, end)
        if is_only_value and not _is_line_record(value, options):
            records = _extract_records(value, options.expected_columns)
            if records is not None:
                yield from convert_records(records, options.source)
                return
        yield convert_record(value, source_location)
        line_number += text.count("\n", start, end)
        offset = end


def _is_line_record(value: Any, options: TableOptions) -> bool:
    """In JSON Lines, an object is one record unless the expected columns are only inside it."""
    if options.extension == ".json" or not isinstance(value, dict):
        return False
    scalar_names = (key for key, cell in value.items() if not isinstance(cell, list | dict))
    expected_columns = options.expected_columns
    return not expected_columns or not expected_columns.isdisjoint(
        map(normalize_column_name, scalar_names)
    )


def _extract_records(document: Any, expected_columns: frozenset[str]) -> list[Any] | None:
    """Return the records in a file's only JSON value, or None if it is itself one record."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or not document:
        return None
    match document:
        case {"columns": [*names], "data": [*rows]} if all(isinstance(row, list) for row in rows):
            # pandas' orient="split"
            return [dict(zip(map(str, names), cells, strict=False)) for cells in rows]
    members = list(document.values())
    if any(map(_is_conversation, members)):
        return None
    if all(isinstance(member, dict) and member.keys() == members[0].keys() for member in members):
        return _convert_nested_objects(document, expected_columns)
    arrays = [member for member in members if isinstance(member, list)]
    if len(arrays) == len(members) > 1 and len(set(map(len, arrays))) == 1:  # one per column
        return [dict(zip(document, cells, strict=True)) for cells in zip(*arrays, strict=True)]
    record_arrays = [array for array in arrays if array and isinstance(array[0], dict)]
    is_record = len(expected_columns.intersection(map(str.lower, document))) > 1
    return record_arrays[0] if len(record_arrays) == 1 and not is_record else None


def _is_conversation(value: Any) -> bool:
    """Match a list of chat messages, which is one cell and not a list of records."""
    return isinstance(value, list) and any(
        isinstance(element, dict) and element.get("role") == "user" and "content" in element
        for element in value
    )


def _convert_nested_objects(
    document: dict[str, dict[str, Any]], expected_columns: frozenset[str]
) -> list[dict[str, Any]]:
    """Convert `{id: {column: value}}`, or pandas' `{column: {index: value}}`, to records."""
    outer_keys = set(map(normalize_column_name, document))
    inner_keys = list(next(iter(document.values())))
    has_numeric_index = all(key.isdecimal() for key in inner_keys)
    if not (has_numeric_index or outer_keys & expected_columns):
        return [{"id": key, **record} for key, record in document.items()]
    if not (has_numeric_index or "id" in outer_keys):
        document = {"id": {key: key for key in inner_keys}} | document
    return [{name: column[key] for name, column in document.items()} for key in inner_keys]
