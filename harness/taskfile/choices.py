"""Parse, shuffle and format the options of a multiple-choice question."""

import random
import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

from harness.errors import InputError
from harness.tables.row import Row, format_cell
from harness.taskfile.cells import parse_literal
from harness.taskfile.templates import Template

_MIN_OPTION_COUNT = 2
_MAX_OPTION_COUNT = len(ascii_uppercase)
_TRAILING_BARS = re.compile(r" ?\|\|?$")
_OPTION_MARKER = re.compile(r"(?:^|(?<=[\s|;,]))(?:\(([A-Za-z])\)|([A-Za-z])(?:\)|[.:]\s))")


def read_options(templates: Sequence[Template], row: Row) -> list[str]:
    """Return the options that the `choices` templates give for `row`; none without templates."""
    cells = [template.evaluate(row) for template in templates]
    values = parse_options(cells[0]) if len(cells) == 1 else cells
    options = [format_cell(value).strip() for value in values]
    while options and not options[-1]:  # this question has fewer options than the others
        options.pop()
    if cells and not _MIN_OPTION_COUNT <= len(options) <= _MAX_OPTION_COUNT:
        raise InputError(
            f"{row.source_location}: a question needs {_MIN_OPTION_COUNT} to "
            f"{_MAX_OPTION_COUNT} options, not {len(options)}"
        )
    return options


def parse_options(cell: Any) -> list[Any]:
    """Return the options in one cell.

    The cell may be a list, a dict by letter, a dict with a `text` list, any of those as a Python
    or JSON literal, or a text whose options are lettered or delimited.
    """
    cell = parse_literal(cell)
    if isinstance(cell, dict):
        cell = cell.get("text", _list_values(cell))
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [cell]
    if _OPTION_MARKER.match(cell.lstrip()) and (options := find_lettered_options(cell)):
        return options
    return _split_options(cell)


def find_lettered_options(text: str) -> list[str]:
    """Return the text after each of `A)`, `B)` and so on, if there are at least two markers."""
    markers: list[re.Match[str]] = []
    for marker in _OPTION_MARKER.finditer(text):
        letter = (marker[1] or marker[2]).upper()
        if ascii_uppercase.index(letter) == len(markers):
            markers.append(marker)
    if len(markers) < 2:
        return []
    end_offsets = [*(marker.start() for marker in markers[1:]), len(text)]
    return [
        _strip_delimiter(text[marker.end() : end_offset])
        for marker, end_offset in zip(markers, end_offsets, strict=True)
    ]


def format_options(options: Sequence[str]) -> str:
    """Return the value of `{{ choices }}`: a line such as `A. text` for each option."""
    pairs = zip(ascii_uppercase, options, strict=False)
    return "\n".join(f"{letter}. {option}" for letter, option in pairs)


def shuffle_options(
    options: Sequence[str], golds: Sequence[str], seed: str
) -> tuple[list[str], list[str]]:
    """Return the shuffled options, and `golds` (such as "B" or "A,C") with their new letters."""
    generator = random.Random(seed)
    # Unlike `shuffle`, `random` yields the same sequence in every Python version.
    order = sorted(range(len(options)), key=lambda _: generator.random())
    new_letters = {ascii_uppercase[old]: ascii_uppercase[new] for new, old in enumerate(order)}
    new_golds = [
        ",".join(sorted(new_letters[letter] for letter in gold.split(","))) for gold in golds
    ]
    return [options[index] for index in order], new_golds


def _list_values(options: dict[Any, Any]) -> list[Any]:
    """Return the values of `options`, in the order of their keys if those are A, B, C and so on."""
    options_by_letter = {str(key).upper(): option for key, option in options.items()}
    letters = ascii_uppercase[: len(options)]
    if options_by_letter.keys() != set(letters):
        return list(options.values())
    return [options_by_letter[letter] for letter in letters]


def _strip_delimiter(option: str) -> str:
    """Remove a trailing delimiter, but not the closing bar of `|x|`."""
    option = option.strip().rstrip(";, ")
    has_paired_bars = option.count("|") % 2 == 0 and "|" in option.rstrip("|")
    is_absolute_value = has_paired_bars and not option.endswith(" |")
    return option if is_absolute_value else _TRAILING_BARS.sub("", option).rstrip(";, ")


def _split_options(text: str) -> list[str]:
    """Split at line breaks, bars or semicolons. Return `[text]` if no delimiter fits."""
    if "\n" in text:
        return list(filter(str.strip, text.split("\n")))
    for delimiter in ("|", " | "):
        options = text.split(delimiter)
        if len(options) > 1 and not _has_split_option(options):
            return options
    return text.split(";")


def _has_split_option(options: Sequence[str]) -> bool:
    """Detect a split at a bar that belongs to an option, as in `|x|; x` or `P(A|B); P(A)`."""
    fragments = [option.strip() for option in options]
    while fragments and not fragments[-1]:
        fragments.pop()
    if len(fragments) == 2 and len(options) == 3 and ";" in fragments[0]:  # `x; |x|`
        return True
    if any(not fragment or fragment.startswith(";") for fragment in fragments):
        return True
    # A bracket that one fragment opens and a later one closes encloses the bar.
    balances = [_count_open_brackets(fragment) for fragment in fragments]
    return any(balances) and sum(balances) == 0


def _count_open_brackets(text: str) -> int:
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
