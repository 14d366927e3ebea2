"""Convert records, which are dicts from column name to value, to rows."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from harness.errors import InputError, truncate_text
from harness.tables.row import Row, create_row, normalize_header, to_json_value

# The type's name in pandas, Polars and Hugging Face, and in Arrow.
_FLOAT32_TYPE_NAME = re.compile(r"float32|\bfloat\b", re.IGNORECASE)
_FLOAT32 = struct.Struct("<f")
_MAX_FLOAT32_DIGITS = 9


def convert_records(
    records: Iterable[Any], source: str, column_types: Mapping[Any, Any] | None = None
) -> Iterator[Row]:
    """Yield a row for each record. `column_types` identifies the 32-bit float columns."""
    float32_columns = [
        name
        for name, column_type in (column_types or {}).items()
        if _FLOAT32_TYPE_NAME.search(str(column_type))
    ]
    for record_number, record in enumerate(records, 1):
        if float32_columns:
            record = record | {name: _round_float32(record[name]) for name in float32_columns}
        yield convert_record(record, f"{source}, record {record_number}")


def convert_record(record: Any, source_location: str) -> Row:
    """Convert one record, and raise `InputError` if it is not a mapping."""
    if not isinstance(record, Mapping):
        raise InputError(
            f"{source_location}: expected an object with named fields, not "
            f"{truncate_text(repr(record))}"
        )
    values = [
        value if type(value) is str else to_json_value(value, source_location)
        for value in record.values()
    ]
    return create_row(normalize_header(record, source_location), values, source_location)


def _round_float32(value: Any) -> Any:
    """Round widened 32-bit floats to their shortest decimal: 0.10000000149011612 to 0.1."""
    if isinstance(value, list):
        return [_round_float32(child) for child in value]
    if isinstance(value, dict):
        return {key: _round_float32(child) for key, child in value.items()}
    if isinstance(value, float):
        for digit_count in range(1, _MAX_FLOAT32_DIGITS + 1):
            rounded = float(f"{value:.{digit_count}g}")
            with suppress(OverflowError):
                if _FLOAT32.unpack(_FLOAT32.pack(rounded))[0] == value:
                    return rounded
    return value
