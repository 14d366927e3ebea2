"""Jinja templates over a row's columns. Cell values are never interpreted as template syntax."""

import re
from collections.abc import Iterator, KeysView, Mapping, ValuesView
from typing import Any

import jinja2
from jinja2 import meta

from harness.errors import InputError, format_unknown_name, truncate_text
from harness.tables.row import Row, format_cell, normalize_column_name
from harness.taskfile.template_environment import (
    ENVIRONMENT,
    MAX_OUTPUT_LENGTH,
    TIMER_VARIABLE,
    RenderTimer,
    compile_template,
    format_value,
)

_MAX_CAUSE_LENGTH = 200
_SINGLE_EXPRESSION = re.compile(r"\s*\{\{((?:(?!\}\}).)*)\}\}\s*", re.DOTALL)
# The first alternative consumes LaTeX arguments, as in `\frac{a}{b}` or `x^{n}`.
_SINGLE_BRACES = re.compile(r"(?:\\[A-Za-z]+|[_^])(?:\{[^{}]*\})+|\{ ?(\w[\w ]*?) ?\}")


def has_template_syntax(text: str) -> bool:
    return "{{" in text or "{%" in text


class Template:
    """A compiled template.

    Attributes:
        source: The template's text.
        location: The task file and key, for error messages.
        columns: The normalized names of the variables that the template uses.
    """

    def __init__(self, source: str, location: str) -> None:
        self.source = source
        self.location = location
        self._expression = None
        self._only_variable = None
        try:
            syntax_tree = ENVIRONMENT.parse(source)
            variables = sorted(meta.find_undeclared_variables(syntax_tree))
            self._template = compile_template(syntax_tree)
            if match := _SINGLE_EXPRESSION.fullmatch(source):
                expression = match[1].removeprefix("-").removesuffix("-").strip()
                if [expression] == variables:
                    self._only_variable = expression
                else:
                    self._expression = ENVIRONMENT.compile_expression(
                        expression, undefined_to_none=False
                    )
        except (jinja2.TemplateError, RecursionError, SyntaxError) as error:
            cause = truncate_text(str(error), _MAX_CAUSE_LENGTH)
            if "end of print" in cause:
                cause += (
                    ". Write a space in a column's name as _, and enclose literal double braces "
                    "in {% raw %} and {% endraw %}"
                )
            raise InputError(f"{location}: {cause}") from None
        self._columns_by_variable = {name: normalize_column_name(name) for name in variables}
        self.columns = list(self._columns_by_variable.values())

    def evaluate(self, row: Row) -> Any:
        """Like `render`, but a single `{{ expression }}` keeps its type, such as list or float."""
        return self._execute(row, {}, keep_type=True)

    def render(self, row: Row, variables: Mapping[str, Any] = {}) -> str:
        """Return the stripped text for `row`. `variables` take precedence over its columns."""
        return format_cell(self._execute(row, variables, keep_type=False)).strip()

    def find_single_brace_names(self) -> Iterator[str]:
        """Yield each `name` that the literal text outside `{% raw %}` writes as `{name}`."""
        previous_type = ""
        for _, token_type, text in ENVIRONMENT.lex(self.source):
            if token_type == "data" and previous_type != "raw_begin":
                yield from filter(None, _SINGLE_BRACES.findall(text))
            previous_type = token_type

    def _execute(self, row: Row, variables: Mapping[str, Any], *, keep_type: bool) -> Any:
        values = {
            variable: row[column]
            for variable, column in self._columns_by_variable.items()
            if column in row
        }
        values.update(variables)
        if self._only_variable in values:
            return values[self._only_variable]
        values[TIMER_VARIABLE] = RenderTimer()
        try:
            if keep_type and self._expression:
                return _convert_result(self._expression(values))
            return self._generate_text(values)
        except Exception as error:
            cause = self._describe_error(error, row)
            raise InputError(f"{self.location}, on {row.source_location}: {cause}") from None

    def _generate_text(self, values: Mapping[str, Any]) -> str:
        chunks = []
        length = 0
        for chunk in self._template.generate(values):
            chunks.append(chunk)
            length += len(chunk)
            if length > MAX_OUTPUT_LENGTH:
                raise ValueError(f"the output exceeds {MAX_OUTPUT_LENGTH:,} characters")
        return "".join(chunks)

    def _describe_error(self, error: Exception, row: Row) -> str:
        for variable in self._columns_by_variable:
            if f"'{variable}' is undefined" in str(error):
                return format_unknown_name("column", variable, row)
        return truncate_text(str(error), _MAX_CAUSE_LENGTH)


def _convert_result(result: Any) -> Any:
    """Return an expression's `result` as a list, a dict, a float or text."""
    if isinstance(result, Iterator | KeysView | ValuesView | tuple):  # as from `map` or `values()`
        result = list(result)
    text = format_value(result)  # raises for an undefined name, also inside a list
    return result if isinstance(result, list | dict | float) else text
