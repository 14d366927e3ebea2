"""Infer the decimal mark of a gold column from its values."""

import re
from collections.abc import Iterable

from harness.answers.numerals import DecimalMark
from harness.errors import InputError
from harness.tables.row import Row

_MAX_NUMBER_LENGTH = 60
_AMBIGUOUS_NUMBER = re.compile(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*")
_NUMBER_WITH_SEPARATOR = re.compile(r"\D*\d[\d.,\s]*?(?P<last_separator>[.,])\d+\D*")
_OTHER_SEPARATOR = {".": ",", ",": "."}


def infer_decimal_mark(golds: Iterable[tuple[Row, str]]) -> DecimalMark:
    """Use unambiguous golds, such as `12,5`, to decide what `1,200` means.

    Raises:
        InputError: A gold is ambiguous, and the other golds conflict or give no evidence.
    """
    marks = set()
    first_ambiguous_gold = None
    for row, text in golds:
        if text.isdecimal() or len(text) > _MAX_NUMBER_LENGTH:
            continue
        if _AMBIGUOUS_NUMBER.fullmatch(text):
            first_ambiguous_gold = first_ambiguous_gold or (row, text)
        elif match := _NUMBER_WITH_SEPARATOR.fullmatch(text):
            separator = match["last_separator"]
            is_thousands_separator = text.count(separator) > 1
            marks.add(_OTHER_SEPARATOR[separator] if is_thousands_separator else separator)
    if first_ambiguous_gold:
        row, text = first_ambiguous_gold
        # Spreadsheets delimit cells with semicolons in locales whose decimal mark is a comma.
        if len(marks) > 1 or (not marks and row.dialect.delimiter == ";"):
            raise InputError(
                f"{row.source_location}: the gold {text!r} is ambiguous. Set the decimal mark in "
                'the task file: decimal: "," or decimal: "."'
            )
    return "," if marks == {","} else "."
