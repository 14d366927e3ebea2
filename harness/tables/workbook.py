"""Read Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils.escape import unescape

from harness.errors import InputError, format_unknown_name, wrap_plugin_errors
from harness.tables.grid import convert_lines
from harness.tables.header import HEADER_SEARCH_LINE_COUNT, Line, count_filled_cells, find_header
from harness.tables.options import TableOptions
from harness.tables.row import DEFAULT_DIALECT, Row, to_json_value
from harness.tables.size_limit import check_size

_MAX_CELL_COUNT = 20_000_000
_MIN_CELLS_PER_ROW = 10  # counted even for an empty row, which also takes time to read
_SIGNIFICANT_DIGITS = 15  # Excel's precision: 0.1 + 0.2 is 0.3
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\\.')
_ZERO_PADDED_FORMAT = re.compile("00+")


class _UncachedFormula(str):
    """The empty value of a formula cell whose result the file does not store."""


def read_workbook(data: bytes, options: TableOptions) -> Iterator[Row]:
    """Read `options.sheet`, or else the visible sheet that has the most expected columns."""
    source = options.source
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise InputError(f"{source} is not a workbook. Save it as .xlsx")
    with wrap_plugin_errors(f"reading {source}"), warnings.catch_warnings(action="ignore"):
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        check_size(sum(member.file_size for member in members), source)
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheet_name = options.sheet or _select_sheet(workbook, options)
        if sheet_name not in workbook.sheetnames:
            cause = format_unknown_name("sheet", sheet_name, workbook.sheetnames)
            raise InputError(f"{source}: {cause}")
        formulas = _FormulaIndex(data, sheet_name)
        lines = list(_read_lines(workbook[sheet_name], source, formulas))
    for row in convert_lines(iter(lines), options, DEFAULT_DIALECT):
        _check_formulas(row, options.expected_columns)
        if count_filled_cells(list(row.values())):
            yield row


class _FormulaIndex:
    """The positions of a sheet's formulas. openpyxl needs a second pass to read them."""

    def __init__(self, data: bytes, sheet_name: str) -> None:
        self._data = data
        self._sheet_name = sheet_name

    def is_uncached_formula(self, cell: Any) -> bool:
        # A formula whose cached result is the empty string has the data type "str".
        if cell is EMPTY_CELL or cell.value is not None or cell.data_type != "n":
            return False
        return (cell.row, cell.column) in self._positions

    @cached_property
    def _positions(self) -> set[tuple[int, int]]:
        sheet = openpyxl.load_workbook(io.BytesIO(self._data), read_only=True)[self._sheet_name]
        rows = _iterate_rows(sheet, self._sheet_name)
        return {(cell.row, cell.column) for row in rows for cell in row if cell.data_type == "f"}


def _check_formulas(row: Row, expected_columns: frozenset[str]) -> None:
    """Reject an uncached formula, unless it is in a column that the caller does not use."""
    for column, value in row.items():
        if not isinstance(value, _UncachedFormula):
            continue
        if not expected_columns or column in expected_columns or column == "id":
            raise InputError(
                f"{row.source_location}: the formula in column {column!r} has no cached value. "
                "Open the workbook in a spreadsheet program and save it to compute the formulas"
            )
        row[column] = ""


def _select_sheet(workbook: Any, options: TableOptions) -> str:
    scores = {}
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        lines = list(islice(_read_lines(sheet, options.source), HEADER_SEARCH_LINE_COUNT))
        if lines:
            match_count = find_header(lines, options.expected_columns).match_count
            has_several_columns = count_filled_cells(lines[-1].cells) > 1
            scores[sheet.title] = (match_count, has_several_columns)
    if not scores:
        return str(workbook.sheetnames[0])
    best_score = max(scores.values())
    best_names = [name for name, score in scores.items() if score == best_score]
    if len(best_names) > 1 and best_score[0]:
        raise InputError(
            f"{options.source}: the sheets {', '.join(best_names)} all have the expected columns. "
            "Select one with `sheet:` in the task file, or with `harness init --sheet`"
        )
    return str(best_names[0])


def _iterate_rows(sheet: Any, source: str) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # the stored dimensions can be far too small or too large
    cell_count = 0
    for cells in sheet.iter_rows():
        cell_count += max(len(cells), _MIN_CELLS_PER_ROW)
        if cell_count > _MAX_CELL_COUNT:
            raise InputError(f"{source}: a sheet spans more than {_MAX_CELL_COUNT:,} cells")
        yield cells


def _read_lines(sheet: Any, source: str, formulas: _FormulaIndex | None = None) -> Iterator[Line]:
    for row_number, cells in enumerate(_iterate_rows(sheet, source), 1):
        values = [
            _UncachedFormula()
            if formulas and formulas.is_uncached_formula(cell)
            else _read_cell(cell)
            for cell in cells
        ]
        if any(value != "" or isinstance(value, _UncachedFormula) for value in values):
            yield Line(row_number, values)


def _read_cell(cell: Any) -> Any:
    """Return the cell's value. Percentages and zero-padded numbers are read as displayed."""
    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value or "").replace("\r\n", "\n").strip()
    if type(value) in (int, float):
        if "%" in _FORMAT_LITERAL.sub("", cell.number_format):
            return f"{value * 100:.{_SIGNIFICANT_DIGITS}g}%"
        if _ZERO_PADDED_FORMAT.fullmatch(cell.number_format):
            return f"{value:0{len(cell.number_format)}.0f}"
    if isinstance(value, float):
        value = float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
    return to_json_value(value, "")
