import zipfile

import openpyxl
import pytest
from helpers import write_task
from task_items import summarize_items


def write_workbook(**rows_by_sheet):
    workbook = openpyxl.Workbook()
    for title, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save("book.xlsx")
    return workbook


def replace_in_workbook(old, new):
    with zipfile.ZipFile("book.xlsx") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in members.values())
    with zipfile.ZipFile("book.xlsx", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new))


def test_cover_sheet_and_title_are_skipped():
    rows = [["Exam"], [], [None, "ID", "Q", "A"], [None, "007", "Größe?", 1234.5]]
    write_workbook(cover=[["Read me"]], one=rows)
    assert summarize_items("book.xlsx") == [("007", "Größe?", "1234.5")]


def test_two_matching_sheets_require_a_selection(cli):
    write_workbook(one=[["q", "a"], [1, 2]], two=[["q", "a"], [3, 0.1 + 0.2]])
    cli("run", write_task(data="book.xlsx")).assert_input_error("one, two", "sheet:")
    assert summarize_items("book.xlsx", sheet="two") == [("0", "3", "0.3")]


def test_percentages_and_padded_ids_are_read_as_displayed():
    workbook = write_workbook(one=[["id", "q", "a"], [7, "Share?", 0.25]], old=[["id", "q", "a"]])
    workbook["one"]["A2"].number_format = "000"
    workbook["one"]["C2"].number_format = "0%"
    workbook["old"].sheet_state = "hidden"
    workbook.save("book.xlsx")
    assert summarize_items("book.xlsx") == [("007", "Share?", "25")]


def test_escaped_carriage_return_is_a_line_break():
    write_workbook(one=[["q", "a"], ["one_x000D_\ntwo", 4]])
    assert summarize_items("book.xlsx") == [("0", "one\ntwo", "4")]


@pytest.mark.parametrize("row", [["x", "=2+2"], ['="x"', "=2+2"]])
def test_formula_without_a_cached_value_is_an_error(cli, row):
    write_workbook(one=[["q", "a"], ["y", 1], row])
    cli("run", write_task(data="book.xlsx")).assert_input_error("row 3", "no cached value")


def test_formula_in_an_unused_column_is_ignored():
    write_workbook(one=[["q", "a", "check"], ["x", 4, "=B2=4"], [None, None, "=B3=4"]])
    assert summarize_items("book.xlsx") == [("0", "x", "4")]


def test_cached_formula_value_is_read():
    write_workbook(one=[["q", "a"], ["x", "=2+2"]])
    with zipfile.ZipFile("book.xlsx") as archive:
        sheet_xml = archive.read("xl/worksheets/sheet2.xml")
    empty_value = sheet_xml.partition(b"</f>")[2].partition(b"</c>")[0]
    replace_in_workbook(b"</f>" + empty_value, b"</f><v>4</v>")
    assert summarize_items("book.xlsx") == [("0", "x", "4")]


def test_cell_count_limit(cli, monkeypatch):
    monkeypatch.setattr("harness.tables.workbook._MAX_CELL_COUNT", 10_000)
    workbook = write_workbook(one=[["q", "a"]])
    workbook["one"]["XFD2"] = 1
    workbook.save("book.xlsx")
    cli("run", write_task(data="book.xlsx")).assert_input_error("10,000 cells")


def test_uncompressed_size_limit(cli, monkeypatch):
    monkeypatch.setattr("harness.tables.size_limit.MAX_FILE_BYTES", 2**20)
    with zipfile.ZipFile("book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 2**21)
    cli("run", write_task(data="book.xlsx")).assert_input_error("1 MB of uncompressed data")
