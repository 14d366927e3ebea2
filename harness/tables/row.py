"""A table row, its column names and its cell values."""

import json
import math
import unicodedata
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from harness.errors import InputError, format_unknown_name
from harness.tables.binary import format_bytes

_MAX_NESTING_DEPTH = 50
_MAX_EXACT_INTEGER = 2**53
# Letters, marks and numbers. Without marks, words in Indic scripts would be split.
_WORD_CATEGORIES = "LMN"


class HeaderStatus(Enum):
    """Whether the first line of a table contains column names."""

    PRESENT = auto()
    MISSING = auto()
    UNCERTAIN = auto()


class Dialect(NamedTuple):
    """What the reader inferred about the file that a row came from.

    Attributes:
        delimiter: The delimiter of a CSV file; empty for other formats.
        guessed_encoding: The detected encoding, if the file is not Unicode.
        header_status: The result of `TableOptions.detect_header`.
    """

    delimiter: str = ""
    guessed_encoding: str | None = None
    header_status: HeaderStatus = HeaderStatus.PRESENT


DEFAULT_DIALECT = Dialect()


class Row(dict[str, Any]):
    """A dict from normalized column name to cell value.

    `row[name]` accepts any spelling of a name, and raises `InputError` for an unknown column.

    Attributes:
        source_location: The file and line of the row, for error messages.
        dialect: What the reader inferred about the file.
    """

    __slots__ = ("dialect", "source_location")
    source_location: str
    dialect: Dialect

    def __missing__(self, name: str) -> Any:
        key = normalize_column_name(name)
        if key not in self:
            cause = format_unknown_name("column", name, self)
            raise InputError(f"{self.source_location}: {cause}")
        return self[key]

    def has_column(self, name: str) -> bool:
        """Return whether the row has the column `name`, in any spelling."""
        return normalize_column_name(name) in self

    def get_text(self, name: str) -> str:
        """Return the cell in column `name` as text: JSON for a list or dict, "" for None."""
        return format_cell(self[name])


def create_row(
    keys: Iterable[str],
    values: Iterable[Any],
    source_location: str,
    dialect: Dialect = DEFAULT_DIALECT,
) -> Row:
    """Create a row from normalized column names. Surplus `values` are ignored."""
    row = Row(zip(keys, values, strict=False))
    row.source_location = source_location
    row.dialect = dialect
    return row


@lru_cache(maxsize=4096)
def normalize_column_name(name: str) -> str:
    """Convert a column name to a template identifier: `Question Text ` to `question_text`."""
    lowercase_name = unicodedata.normalize("NFKC", name).replace("İ", "i").lower().strip()
    characters = (
        character if unicodedata.category(character)[0] in _WORD_CATEGORIES else " "
        for character in lowercase_name.replace("#", " no ")
    )
    key = "_".join("".join(characters).split()) or lowercase_name
    return f"_{key}" if key[:1].isdigit() else key


def normalize_header(names: Iterable[Any], source_location: str) -> list[str]:
    """Normalize each of `names`, and raise `InputError` if two become equal."""
    keys = [normalize_column_name(str(name)) for name in names]
    if len(set(keys)) < len(keys):
        duplicates = [key for key in keys if key and keys.count(key) > 1]
        if duplicates:
            raise InputError(
                f"{source_location}: two columns are both named {duplicates[0]!r}. Rename one"
            )
    return keys


def format_cell(value: Any) -> str:
    """Convert a cell value to the text that a template inserts."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def to_json_value(value: Any, source_location: str, depth: int = 0) -> Any:
    """Convert `value` to JSON types: NaN to None, 4.0 to 4, a date to its ISO text."""
    if depth > _MAX_NESTING_DEPTH:
        raise InputError(f"{source_location}: nested deeper than the limit of {_MAX_NESTING_DEPTH}")
    if isinstance(value, dict):
        return {
            str(key): to_json_value(child, source_location, depth + 1)
            for key, child in value.items()
        }
    if isinstance(value, list | tuple):
        return [to_json_value(child, source_location, depth + 1) for child in value]
    if isinstance(value, float):
        return _normalize_float(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, bytes):
        return format_bytes(value)
    if getattr(value, "ndim", None) == 0 and value.dtype.kind == "f":
        return _normalize_float(float(str(value)))  # a float32 of 0.1 stays 0.1
    if hasattr(value, "tolist"):  # a NumPy array or scalar
        return to_json_value(value.tolist(), source_location, depth + 1)
    if (value == value) is not True:  # pandas' missing values, NaT and NA
        return None
    return str(value).removesuffix(" 00:00:00")


def _normalize_float(value: float) -> float | int | None:
    if math.isnan(value):
        return None
    if value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
        return int(value)
    return float(value)
