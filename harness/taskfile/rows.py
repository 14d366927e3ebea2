"""Load and filter the rows of a task file's data."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from harness.errors import InputError, truncate_text
from harness.item import Item
from harness.plugins import parse_json_or_text
from harness.tables import Row, read_table
from harness.tables.in_memory import read_in_memory_table
from harness.tables.row import create_row, format_cell, normalize_column_name
from harness.taskfile.spec import Source, TaskFile, ValueRange, is_remote_location

_IN_MEMORY_NAME = "data"
_BOOLEAN_TEXTS = ("true", "false")


def read_source(source: Source, expected_columns: Sequence[str]) -> Iterator[Row]:
    """Read the rows of `source.data`, which is a location or an in-memory table."""
    if not isinstance(source.data, str):
        return read_in_memory_table(source.data, _IN_MEMORY_NAME)
    return read_table(
        source.data,
        expected_columns,
        columns=source.columns,
        sheet=source.sheet,
        encoding=source.encoding,
        sha256=source.get_hash(),
    )


def select_rows(spec: TaskFile, expected_columns: Sequence[str]) -> Iterator[tuple[str, Row]]:
    """Yield the default id and the row, for each row that `parts` and `where` select."""
    read_rows = _read_parts if spec.parts else _read_rows_with_ids
    for item_id, row in read_rows(spec, expected_columns):
        if not spec.where or all(_is_selected(row, *condition) for condition in spec.where.items()):
            yield item_id, row


def create_item_row(item: Item) -> Row:
    """Return the row of a stored item, to render a template for one of its samples."""
    return create_row(item.fields, item.fields.values(), f"item {item.id}")


def get_data_directory(source: Source, row: Row) -> Path | None:
    """Return the directory of the file that contains `row`, or None if it is not a local file."""
    location = source.data
    if not isinstance(location, str) or is_remote_location(location):
        return None
    for variable in source.parts if isinstance(source, TaskFile) else ():
        location = location.replace("{" + variable + "}", row.get_text(variable))
    return Path(location).parent.resolve()


def describe_guessed_encoding(rows: Sequence[Row]) -> str | None:
    """Return a warning with a decoded cell, if any of `rows` has a guessed encoding."""
    for row in rows:
        if not row.dialect.guessed_encoding:
            continue
        for cell in map(format_cell, row.values()):
            if not cell.isascii():
                return (
                    f"{row.source_location}: the encoding was guessed as "
                    f"{row.dialect.guessed_encoding}, which decodes a cell as "
                    f"{_extract_non_ascii_text(cell)!r}. Set `encoding:` in the task file to "
                    "confirm or correct it"
                )
    return None


def _is_selected(row: Row, column: str, values: Sequence[str] | ValueRange) -> bool:
    text = row.get_text(column)
    if isinstance(values, ValueRange):
        return _is_in_range(row, column, values)
    if text.lower() in _BOOLEAN_TEXTS:  # Excel writes TRUE, pandas True and YAML true
        return text.lower() in map(str.lower, values)
    is_number = isinstance(row[column], int | float)  # it is 1 where the file has 1.0
    return text in values or (is_number and row[column] in map(parse_json_or_text, values))


def _is_in_range(row: Row, column: str, values: ValueRange) -> bool:
    text = row.get_text(column)
    number = math.nan
    with suppress(ValueError):
        number = float(text)
    if math.isnan(number):
        raise InputError(
            f"{row.source_location}: where.{column} is a range, but {truncate_text(text)!r} is "
            "not a number"
        )
    is_below_range = values.min is not None and number < values.min
    is_above_range = values.max is not None and number > values.max
    return not (is_below_range or is_above_range)


def _extract_non_ascii_text(cell: str, context_length: int = 40) -> str:
    index = next(index for index, character in enumerate(cell) if not character.isascii())
    return truncate_text(cell[max(index - context_length, 0) :])


def _read_rows_with_ids(
    source: Source, expected_columns: Sequence[str]
) -> Iterator[tuple[str, Row]]:
    for row_index, row in enumerate(read_source(source, expected_columns)):
        yield (row.get_text("id").strip() if "id" in row else str(row_index)), row


def _select_part(spec: TaskFile, placeholder: str, part_name: str) -> TaskFile:
    location = spec.data.replace(placeholder, part_name)
    return spec.model_copy(update={"data": location, "sha256": spec.get_hash(part_name)})


def _read_parts(spec: TaskFile, expected_columns: Sequence[str]) -> Iterator[tuple[str, Row]]:
    """Yield each part's rows, with the part's name as a column and as a prefix of the id."""
    [(variable, part_names)] = spec.parts.items()
    column = normalize_column_name(variable)
    placeholder = "{" + variable + "}"
    location = spec.data if isinstance(spec.data, str) else _IN_MEMORY_NAME
    if placeholder in location:
        sources = [(name, _select_part(spec, placeholder, name)) for name in part_names]
    else:  # one local copy, as with `-p data=FILE`
        sources = [(Path(location).name.partition(".")[0], spec)]
    for source_name, source in sources:
        for item_id, row in _read_rows_with_ids(source, expected_columns):
            part_name = format_cell(row.setdefault(column, source_name))
            if part_name == source_name or part_name in part_names:
                yield f"{part_name}/{item_id}", row
