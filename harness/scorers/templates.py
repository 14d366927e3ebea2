"""The templates of scorers, which can use a sample's values as well as its row's columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from harness.errors import InputError, format_unknown_name
from harness.scoring import ScoringContext
from harness.tables.row import Row, create_row, format_cell, normalize_column_name

SAMPLE_VARIABLES = ("reply", "metadata", "messages")
_OPTIONAL_COLUMN_TEST = re.compile(r"\bis (?:not )?(?:un)?defined\b|\| ?(?:default|d)\(")


class ScorerError(Exception):
    """A built-in scorer cannot score one sample. The score is missing, and the run continues."""


class RowTemplate(Protocol):
    """A compiled template. The task file's package implements it."""

    source: str
    location: str
    columns: list[str]

    def find_single_brace_names(self) -> Iterator[str]:
        """Yield each name that the literal text writes as `{name}`."""

    def evaluate(self, row: Row) -> Any:
        """Return the text for `row`, or the list or dict of a single expression."""


type TemplateCompiler = Callable[[str, str], RowTemplate]


class ScorerTemplate:
    """A template that is evaluated for each sample.

    Args:
        template: The compiled template.
        sample_variables: The attributes of the scoring context that the template may use. `reply`
            hides a column of that name, and a column hides either of the others.

    Attributes:
        columns: The variables that only a column can supply.
    """

    def __init__(self, template: RowTemplate, sample_variables: Sequence[str]) -> None:
        self._template = template
        self._sample_variables = [name for name in template.columns if name in sample_variables]
        self._single_brace_names = list(template.find_single_brace_names())
        self.columns = [name for name in template.columns if name not in sample_variables]

    def render(self, context: ScoringContext) -> str:
        """Return the text for one sample."""
        return format_cell(self._evaluate(context)).strip()

    def render_list(self, context: ScoringContext) -> list[str]:
        """Return the non-empty texts for one sample: one, or each element of a list."""
        return _list_texts(self._evaluate(context))

    def check_row(self, row: Row) -> list[str] | None:
        """Raise `InputError` for a fault that is detectable without a reply.

        Returns:
            The non-empty texts for `row`, or None if they depend on the sample.
        """
        for name in filter(row.has_column, self._single_brace_names):
            raise InputError(
                f"{self._template.location} contains {{{name}}}, which is not replaced. Write "
                f"{{{{ {normalize_column_name(name)} }}}} to insert the value, or "
                f"{{{{ '{{{name}}}' }}}} to keep the literal text"
            )
        if not self._sample_variables:
            return _list_texts(self._template.evaluate(row))
        if not _OPTIONAL_COLUMN_TEST.search(self._template.source):
            for column in self.columns:
                if column not in row:
                    cause = format_unknown_name("column", column, row)
                    raise InputError(
                        f"{self._template.location}, on {row.source_location}: {cause}"
                    )
        return None

    def _evaluate(self, context: ScoringContext) -> Any:
        fields = context.item.fields
        row = create_row(fields, fields.values(), f"item {context.item.id}")
        for name in self._sample_variables:
            if name == "reply" or name not in row:
                row[name] = getattr(context, name)
        try:
            return self._template.evaluate(row)
        except InputError as error:
            raise ScorerError(error) from None


def _list_texts(value: Any) -> list[str]:
    texts = (format_cell(each).strip() for each in (value if isinstance(value, list) else [value]))
    return [text for text in texts if text]
