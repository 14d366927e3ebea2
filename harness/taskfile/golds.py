"""Read the gold answers of a task file's rows."""

from collections.abc import Sequence
from functools import cached_property
from string import ascii_uppercase
from typing import Any

from harness.answers.number import NumberReader
from harness.answers.reader import Reader
from harness.errors import InputError, truncate_text
from harness.tables.row import Row, format_cell
from harness.taskfile.choices import read_options
from harness.taskfile.decimals import infer_decimal_mark
from harness.taskfile.readers import collect_labels, create_reader
from harness.taskfile.spec import TaskFile
from harness.taskfile.template_set import TemplateSet

# For these kinds of answer, a list is one gold.
_LIST_VALUED_KINDS = ("json", "tool_call")
_FLOAT_READER = NumberReader(".")  # Python formats a float with a point, whatever the file uses


class GoldParser:
    """Convert a row's golds to canonical form, using evidence from the whole gold column.

    Attributes:
        labels: The classes for `answer: label`; otherwise empty.
    """

    def __init__(self, spec: TaskFile, templates: TemplateSet, rows: Sequence[Row]) -> None:
        self._spec = spec
        self._templates = templates.golds
        self._choice_templates = templates.choices
        self._rows = rows
        self._needs_gold = spec.needs_gold()
        self.labels: list[str] = []
        if spec.answer == "label":
            self.labels = spec.labels or collect_labels(self._render_all_texts())

    def render_texts(self, row: Row) -> list[str]:
        """Return the row's non-empty golds as written, or `[""]` if it has none."""
        return [format_cell(value) for value in self._evaluate_golds(row)]

    def parse_golds(self, row: Row, options: Sequence[str]) -> list[str]:
        """Return at least one gold, or raise `InputError` for one that cannot be parsed."""
        if not self._needs_gold:
            return self.render_texts(row)
        values = self._evaluate_golds(row)
        if values == [""] and not self._spec.gold:
            raise InputError(
                f"{row.source_location}: the gold is missing. End the conversation with the "
                "assistant's answer, or set `gold:`"
            )
        return [self._parse_gold(value, options, row) for value in values]

    def _evaluate_golds(self, row: Row) -> list[Any]:
        """Return the row's non-empty golds with their types, or `[""]` if it has none."""
        golds = []
        for template in self._templates:
            cell = template.evaluate(row)
            has_several = isinstance(cell, list) and self._spec.answer not in _LIST_VALUED_KINDS
            for value in cell if has_several else [cell]:
                golds.append(value.strip() if isinstance(value, str) else value)
        return [gold for gold in golds if gold not in ("", None)] or [""]

    def _parse_gold(self, value: Any, options: Sequence[str], row: Row) -> str:
        text = format_cell(value)
        if self._spec.answer == "tool_call":
            return text  # `ToolCallTask` parses it with the row's tools
        if options.count(text) == 1 and self._has_option_texts:
            return ascii_uppercase[options.index(text)]
        reader = self._reader
        if isinstance(value, float) and self._spec.answer == "number":
            reader = _FLOAT_READER
        try:
            return reader.parse_gold(text, options)
        except ValueError as error:
            raise create_gold_error(text, self._spec, row, error) from None

    @cached_property
    def _has_option_texts(self) -> bool:
        """Whether the golds are option texts, so that a gold "B" is a text and not a letter."""
        has_non_letter = False
        for row in self._rows:
            options = read_options(self._choice_templates, row)
            texts = set(self.render_texts(row))
            if not texts.issubset(options):
                return False
            has_non_letter |= not texts.issubset(ascii_uppercase[: len(options)])
        return has_non_letter

    @cached_property
    def _reader(self) -> Reader:
        """The reader for golds. Unlike the reader for replies, it uses the file's decimal mark."""
        spec = self._spec
        if spec.answer == "number" and not spec.decimal:
            golds = ((row, gold) for row in self._rows for gold in self._evaluate_golds(row))
            mark = infer_decimal_mark((row, gold) for row, gold in golds if isinstance(gold, str))
            spec = spec.model_copy(update={"decimal": mark})
        return create_reader(spec, self.labels)

    def _render_all_texts(self) -> list[str]:
        return [text for row in self._rows for text in self.render_texts(row)]


def create_gold_error(text: str, spec: TaskFile, row: Row, cause: ValueError) -> InputError:
    """Return the error for the gold `text`, which the task's reader rejected."""
    return InputError(
        f"{row.source_location}: the gold {truncate_text(text)!r} cannot be read as "
        f"`answer: {spec.answer}`: {cause}"
    )
