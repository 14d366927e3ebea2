"""Select the reader for a table's format."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from harness.errors import InputError, format_unknown_name
from harness.tables.delimited import read_delimited
from harness.tables.hugging_face import read_hugging_face
from harness.tables.json_files import read_json
from harness.tables.options import TableOptions
from harness.tables.parquet import read_parquet
from harness.tables.row import Row, normalize_column_name
from harness.tables.source import load_bytes


def read_table(
    source: str | Path,
    expected_columns: Sequence[str] = (),
    *,
    columns: Sequence[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    sha256: str | None = None,
) -> Iterator[Row]:
    """Read the rows of a CSV, JSON, Excel or Parquet file, or of a Hugging Face data set.

    Args:
        source: A path, an `https://` URL, or `hf:OWNER/NAME[:CONFIG]:SPLIT`.
        expected_columns: Names of the columns that the caller uses. They identify the header
            below a title, and the sheet of a workbook.
        columns: The column names, for a file that has no header.
        sheet: The name of a workbook's sheet.
        encoding: The encoding of a text file. By default it is detected.
        sha256: The hash of a URL's content, or "auto" for that of its first download. The content
            is verified by it, and is cached in the user's cache directory. It is ignored for any
            other source.

    Returns:
        An iterator over the rows, in the order of the file.

    Raises:
        InputError: The source is missing, empty, malformed or larger than a size limit.
    """
    normalized_columns = frozenset(map(normalize_column_name, expected_columns))
    options = TableOptions(str(source), normalized_columns, columns, sheet, encoding, sha256)
    return read_rows(options)


def read_rows(options: TableOptions) -> Iterator[Row]:
    """Yield the rows of `options.source`, and raise `InputError` if it has none."""
    rows = _open_source(options)
    first_row = next(rows, None)
    if first_row is None:
        raise InputError(f"{options.source} has no rows of data")
    yield first_row
    yield from rows


def _open_source(options: TableOptions) -> Iterator[Row]:
    source = options.source
    if source.startswith("hf:"):
        return read_hugging_face(source)
    extension = options.extension
    if extension not in _READERS_BY_EXTENSION:
        cause = format_unknown_name("file extension", extension, _READERS_BY_EXTENSION)
        raise InputError(f"{source}: {cause}")
    return _READERS_BY_EXTENSION[extension](load_bytes(source, options.sha256), options)


def _read_workbook(data: bytes, options: TableOptions) -> Iterator[Row]:
    from harness.tables.workbook import read_workbook  # openpyxl is slow to import

    return read_workbook(data, options)


_READERS_BY_EXTENSION: dict[str, Callable[[bytes, TableOptions], Iterator[Row]]] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".parquet": read_parquet,
}
