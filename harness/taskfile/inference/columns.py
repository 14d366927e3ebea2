"""A view of a table by column, in which each field of a nested object is a column too."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.errors import InputError, format_unknown_name
from harness.tables.row import Row, format_cell, normalize_column_name

# A majority decides a column's type, so that one bad cell is reported and does not change it.
_MAJORITY_SHARE = 0.6
_MAX_SAMPLE_SIZE = 1000
_MIN_PROSE_LENGTH = 25
_MIN_PROSE_WORD_COUNT = 5
_PROSE_PREFIX_LENGTH = 200


@dataclass(eq=False)
class Column:
    """A column or a nested field.

    Attributes:
        path: The template expression that selects it, such as `question.stem`.
        values: Its value in each row; None where a row lacks it.
        is_optional: Whether some rows lack it.
    """

    path: str
    values: Sequence[Any]
    is_optional: bool = False

    @cached_property
    def name(self) -> str:
        """The normalized last component of `path`."""
        return normalize_column_name(self.path.rpartition(".")[2])

    @property
    def expression(self) -> str:
        """The template expression for its value, which is empty in a row that lacks it."""
        return f"{self.path} | default('')" if self.is_optional else self.path

    @cached_property
    def words(self) -> frozenset[str]:
        """The words of all components of `path`."""
        return frozenset(normalize_column_name(self.path).split("_"))

    @cached_property
    def texts(self) -> list[str]:
        return [format_cell(value).strip() for value in self.values]

    def is_mostly(self, predicate: Callable[[Any], object]) -> bool:
        """Return whether `predicate` holds for most of the non-empty values."""
        values = [value for value in self.values if value not in (None, "", [])]
        return has_majority(map(predicate, values[:: len(values) // _MAX_SAMPLE_SIZE + 1]))

    def is_prose(self) -> bool:
        """Return whether most values are long enough to be a question or its context."""
        return self.is_mostly(lambda value: _is_prose(format_cell(value)))

    def list_element_fields(self, key: str) -> list[list[Any]]:
        """For a column of lists of objects, return each row's values of the field `key`."""
        lists = (value if isinstance(value, list) else [] for value in self.values)
        return [
            [each.get(key) for each in elements if isinstance(each, dict)] for elements in lists
        ]

    def list_fields(self) -> list[Column]:
        """Return the fields of a column of objects; an empty list for any other column."""
        if not self.is_mostly(lambda value: isinstance(value, dict)):
            return []
        records = [value if isinstance(value, dict) else {} for value in self.values]
        shared_keys = [
            key
            for key in next(filter(None, records), {})
            if has_majority(key in record for record in records)
        ]
        return list(_build_columns(records, shared_keys, f"{self.path}."))


def list_columns(rows: Sequence[Row]) -> list[Column]:
    """Return the top-level columns that have a value and that a template can name."""
    return list(_build_columns(rows, dict.fromkeys(key for row in rows for key in row), ""))


def find_column(columns: Sequence[Column], path: str, flag: str) -> Column:
    """Return the column or nested field that the user named with `flag`."""
    for column in columns:
        if column.name == normalize_column_name(path):
            return column
    parent_name, _, field_path = path.partition(".")
    for column in columns:
        if field_path and column.name == normalize_column_name(parent_name):
            return find_column(column.list_fields(), field_path, flag)
    known_paths = [column.path for column in columns]
    raise InputError(f"{flag}: {format_unknown_name('column', path, known_paths)}")


def has_majority(flags: Iterable[object]) -> bool:
    results = [bool(flag) for flag in flags]
    return bool(results) and sum(results) >= _MAJORITY_SHARE * len(results)


def format_placeholder(expression: str) -> str:
    return "{{ " + expression + " }}"


def _build_columns(
    records: Sequence[dict[str, Any]], keys: Iterable[str], prefix: str
) -> Iterator[Column]:
    for key in filter(str.isidentifier, keys):
        values = [record.get(key) for record in records]
        if any(value not in (None, "", [], {}) for value in values):
            yield Column(prefix + key, values, any(key not in record for record in records))


def _is_prose(text: str) -> bool:
    if text.endswith(("?", "？", "。")):
        return True
    word_count = len(text[:_PROSE_PREFIX_LENGTH].split())
    if word_count >= _MIN_PROSE_WORD_COUNT:
        return True
    # Some scripts have no spaces between words.
    return len(text) >= _MIN_PROSE_LENGTH and (word_count > 2 or not text.isascii())
