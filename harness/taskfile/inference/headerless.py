"""Name the columns of a file that has no header."""

from collections.abc import Sequence
from string import ascii_lowercase

from harness.tables.row import format_cell
from harness.taskfile.inference.columns import Column


def infer_column_names(columns: Sequence[Column]) -> list[str] | None:
    """Recognize `question, answer` and `question, options..., letter`; otherwise return None."""
    if len(columns) < 2:
        return None
    first, *middle, last = columns
    if not middle:
        is_label_first = last.is_prose() and not first.is_prose()
        return None if is_label_first else ["question", "answer"]
    letters = list(ascii_lowercase[: len(middle)])
    is_letter = last.is_mostly(lambda value: format_cell(value).lower() in letters)
    if len(letters) == len(middle) > 1 and is_letter and first.is_prose():
        return ["question", *(f"option_{letter}" for letter in letters), "answer"]
    return None
