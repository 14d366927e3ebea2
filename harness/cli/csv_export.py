"""Writes exported records as CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from harness.rendering.escaping import escape_control_characters, quote_spreadsheet_formula

# Without it, Excel decodes the file with a legacy code page.
_BYTE_ORDER_MARK = "\ufeff"
_encode_json = json.JSONEncoder(ensure_ascii=False).encode


def write_csv(
    records: Iterable[Mapping[str, Any]], stream: TextIO, extra_columns: Iterable[str]
) -> None:
    """Write `records` to `stream` as UTF-8.

    The columns are the first record's keys, followed by any missing `extra_columns`.
    """
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", newline="")
    writer = csv.writer(stream)
    columns: list[str] = []
    for record in records:
        if not columns:
            columns = list(dict.fromkeys([*record, *extra_columns]))
            stream.write(_BYTE_ORDER_MARK)
            writer.writerow(columns)
        writer.writerow([_format_cell(record.get(column)) for column in columns])


def _format_cell(value: Any) -> str:
    match value:
        case None:
            return ""
        case str():
            return escape_control_characters(quote_spreadsheet_formula(value))
        case int() | float():
            return str(value).lower()  # a boolean is true or false, as in JSON
        case _:
            return escape_control_characters(_encode_json(value))
