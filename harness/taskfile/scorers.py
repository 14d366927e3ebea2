"""Collect a task file's named scorers: its `scorers`, its `tests` and its JSON fields."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from harness.errors import InputError
from harness.item import Item
from harness.messages import get_message_text, to_messages
from harness.scoring import Score, Scorer, ScoringContext
from harness.tables.row import Row, format_cell
from harness.taskfile.cells import parse_literal
from harness.taskfile.conversations import flatten_conversation
from harness.taskfile.rows import create_item_row
from harness.taskfile.spec import TESTS_SCORER_NAME, TaskFile
from harness.taskfile.template_set import TemplateSet
from harness.taskfile.templates import Template


class TaskScorers:
    """The scorers of `spec`. Their modules are imported on demand, for start-up time.

    Attributes:
        scorers: The scorers by name.
        columns: The columns that their templates use.
    """

    def __init__(
        self, spec: TaskFile, templates: TemplateSet, load_object: Callable[[str], Any]
    ) -> None:
        self._spec = spec
        self._row_checks: list[Callable[[Row], None]] = []
        self.scorers: dict[str, Scorer] = {}
        self.columns: list[str] = []
        if templates.tests:
            tests_scorer = _TestsScorer(spec, templates.tests, templates.preamble)
            self.scorers[TESTS_SCORER_NAME] = tests_scorer
            self._row_checks.append(tests_scorer.check_row)
        if spec.scorers:
            from harness.scorers.scorer_set import ScorerSet

            scorer_set = ScorerSet(
                spec.scorers,
                compile_template=Template,
                load_object=load_object,
                location=templates.task_name,
                gold_templates=[template.source for template in templates.golds],
            )
            self.scorers |= scorer_set.scorers
            for name in spec.list_judge_scorers():
                self.scorers[name] = partial(_apply_judge_scorer, spec, self.scorers[name])
            self.columns = scorer_set.columns
            self._row_checks.append(scorer_set.check_row)

    def add_field_scorers(self, golds: Iterable[str]) -> None:
        """Add a scorer for each field of `answer: json`, unless a scorer has its name."""
        from harness.scorers.json_checks import build_field_scorers

        field_scorers = build_field_scorers(self._spec.fields, self._spec.pattern, golds)
        self.scorers = field_scorers | self.scorers

    def check_row(self, row: Row) -> None:
        """Raise `InputError` if a scorer cannot be applied to `row`, whatever the reply is."""
        for check_row in self._row_checks:
            check_row(row)


class _TestsScorer:
    """Runs the program in a reply, and then its row's tests, in the sandbox."""

    def __init__(self, spec: TaskFile, tests: Template, preamble: Template | None) -> None:
        from harness.scorers.code import CodeScorer

        self._code_scorer = CodeScorer(spec.get_sandbox_options())
        self._tests = tests
        self._preamble = preamble

    async def __call__(self, context: ScoringContext) -> Score:
        tests, preamble = self._render_sources(create_item_row(context.item))
        return await self._code_scorer.score_reply(context.reply, tests, preamble)

    def check_row(self, row: Row) -> None:
        try:
            self._code_scorer.validate_tests(*self._render_sources(row))
        except ValueError as error:
            raise InputError(f"{row.source_location}: {error}") from None

    def _render_sources(self, row: Row) -> tuple[str, str]:
        preamble = _render_statements(self._preamble, row) if self._preamble else ""
        return _render_statements(self._tests, row), preamble


def build_judged_item(spec: TaskFile, item: Item) -> Item:
    """Return `item` with a prompt whose last message is the question that a judge sees."""
    if spec.messages:
        item = flatten_conversation(item)
    if spec.judge and not spec.judge.images:
        item = replace(item, prompt=get_message_text(to_messages(item.prompt)[-1]))
    return item


async def _apply_judge_scorer(spec: TaskFile, scorer: Scorer, context: ScoringContext) -> Score:
    return await scorer(replace(context, item=build_judged_item(spec, context.item)))


def _render_statements(template: Template, row: Row) -> str:
    """Join a list of statements. As one Python expression, a list would test nothing."""
    value = parse_literal(template.evaluate(row))
    statements = value if isinstance(value, list) else [value]
    return "\n".join(map(format_cell, statements)).strip()
