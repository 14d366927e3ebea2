"""Read CSV files with any common delimiter."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from harness.errors import InputError
from harness.tables.grid import convert_lines
from harness.tables.header import HEADER_SEARCH_LINE_COUNT, HeaderMatch, Line, find_header
from harness.tables.options import TableOptions
from harness.tables.row import Dialect, Row
from harness.tables.size_limit import MAX_FILE_BYTES
from harness.tables.source import decode_text, detect_encoding

_DELIMITERS = ",\t;|"
_TEXT_LINE = re.compile(r".*\n|.+")
# Any absent delimiter yields one column on every line, so that is only weak evidence.
_SINGLE_COLUMN_CONSISTENCY = 0.5


def read_delimited(data: bytes, options: TableOptions) -> Iterator[Row]:
    """Read `data` with the delimiter that best fits its first lines."""
    encoding = options.encoding or detect_encoding(data)
    text = decode_text(data, options.source, encoding).lstrip("\ufeff")
    csv.field_size_limit(MAX_FILE_BYTES)
    # `max` returns the first of equal candidates, so the file extension decides a tie.
    candidates = "\t" + _DELIMITERS if options.extension == ".tsv" else _DELIMITERS
    delimiter = max(candidates, key=lambda candidate: _score_delimiter(text, candidate, options))
    is_quoted = delimiter != "\t" or _has_valid_quoting(text, options.source)
    is_guessed = not (options.encoding or text.isascii() or encoding.lower().startswith("utf"))
    lines = _parse_lines(text, delimiter, options.source, is_quoted=is_quoted)
    return convert_lines(lines, options, Dialect(delimiter, encoding if is_guessed else None))


def _parse_lines(
    text: str, delimiter: str, source: str, *, is_quoted: bool = True
) -> Iterator[Line]:
    """Yield the non-empty lines of `text`, without Excel's `sep=` directive."""
    reader = csv.reader(
        (match[0] for match in _TEXT_LINE.finditer(text)),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    line_number = 1
    try:
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            if any(cells) and not (line_number == 1 and cells[0].startswith("sep=")):
                yield Line(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {line_number}: unbalanced double quote ({error}). Inside a quoted "
            "cell, write a double quote twice"
        ) from None


def _score_delimiter(text: str, delimiter: str, options: TableOptions) -> tuple[float, ...]:
    """Rank by expected columns found, then by lines of equal width, then by column count."""
    lines: list[Line] = []
    with suppress(InputError):
        all_lines = _parse_lines(text, delimiter, options.source)
        lines.extend(islice(all_lines, HEADER_SEARCH_LINE_COUNT))
    if not lines and delimiter == "\t":  # the first cell starts with a literal quote
        all_lines = _parse_lines(text, delimiter, options.source, is_quoted=False)
        lines.extend(islice(all_lines, HEADER_SEARCH_LINE_COUNT))
    if not lines:
        return (-1,)
    header = HeaderMatch(0, 0) if options.columns else find_header(lines, options.expected_columns)
    column_count = len(options.columns or lines[header.line_index].cells)
    regular_count = sum(len(line.cells) == column_count for line in lines[header.line_index :])
    consistency = regular_count / len(lines) if column_count > 1 else _SINGLE_COLUMN_CONSISTENCY
    return header.match_count, consistency, column_count


def _has_valid_quoting(text: str, source: str) -> bool:
    """Return whether the double quotes in a tab-separated file delimit cells.

    Many programs write TSV without quoting. Parsed as quoted, such a file either fails or has a
    cell that contains whole rows.
    """
    try:
        for line in _parse_lines(text, "\t", source):
            content = "".join(line.cells)
            tab_count = content.count("\t")
            if tab_count and tab_count == content.count("\n") * (len(line.cells) - 1):
                return False
    except InputError:
        return False
    return True
