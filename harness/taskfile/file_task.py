"""The task that a task file defines."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.agents import run_agent
from harness.ask import Ask
from harness.backend import Capability
from harness.errors import InputError
from harness.item import Item
from harness.scoring import Scorer
from harness.settings import Generation
from harness.tables.row import Row, normalize_column_name
from harness.task import Task
from harness.taskfile.items import ItemBuilder
from harness.taskfile.prompts import read_conversation
from harness.taskfile.python_files import PythonFileLoader
from harness.taskfile.readers import create_reader
from harness.taskfile.scorers import TaskScorers
from harness.taskfile.spec import TaskFile
from harness.taskfile.template_set import TemplateSet
from harness.taskfile.tools import load_tools

_SCORING_KEYS = {
    "answer",
    "method",
    "continuation",
    "pattern",
    "labels",
    "decimal",
    "tolerance",
    "json_schema",
    "fields",
    "partial",
    "judge",
    "max_steps",
    "scorers",
    "tests",
    "preamble",
    "sandbox",
}


class FileTask(Task):
    """A task whose items are a table's rows, and whose replies a reader or named scorers score."""

    def __init__(self, spec: TaskFile, templates: TemplateSet, directory: Path) -> None:
        self.spec = spec
        self._templates = templates
        loader = PythonFileLoader(directory, templates.task_name)
        self._tools = load_tools(spec, loader, templates.task_name)
        self._scorers = TaskScorers(spec, templates, loader.load_object)
        self._item_builder = ItemBuilder(spec, templates, directory, self._scorers.columns)
        self._output_schema = spec.json_schema if spec.structured_output else None
        self.warnings = self._item_builder.collect_warnings()
        self.labels = self._item_builder.gold_parser.labels
        self.gold_fields = templates.get_gold_only_columns()
        self.by = [normalize_column_name(column) for column in spec.by]
        self.primary_scorers = spec.list_primary_scorers()
        self.definition = _build_definition(spec)
        self.required_capabilities = self._list_capabilities()
        self.generation = _drop_none(
            spec.model_dump(include=set(Generation.model_fields))
            | {"system": templates.render_constant_system()}
        )
        if spec.judge or spec.list_judge_scorers():
            self.judge = _drop_none(
                (spec.judge or Generation()).model_dump(exclude={"rubric", "scale", "images"})
                | {"system": templates.render_judge_system()}
            )
        try:
            self._reader = create_reader(spec, self.labels)
        except ValueError as error:
            raise InputError(f"{templates.task_name}: {error}") from None
        if spec.answer == "json":
            self._scorers.add_field_scorers(self._item_builder.iterate_golds())

    def items(self) -> Iterator[Item]:
        for item, row in self._item_builder.iterate_items():
            self._scorers.check_row(row)
            self._prepare_item(item, row)
            yield item

    def get_scorers(self) -> Mapping[str, Scorer]:
        return self._scorers.scorers

    async def solve(self, item: Item, ask: Ask) -> str:
        if self._tools or ask.run_tools:
            reply = await run_agent(
                ask,
                item.prompt,
                self._tools,
                max_steps=self.spec.max_steps,
                output_schema=self._output_schema,
            )
        else:
            reply = await ask.generate_reply(item.prompt, output_schema=self._output_schema)
        return reply.text

    def read(self, text: str, item: Item) -> str | None:
        return None if self.primary_scorers else self._reader.read(text, item)

    def score(self, vote: str, item: Item) -> float:
        return self._reader.score(vote, item)

    def merge(self, votes: list[str]) -> Mapping[str, str]:
        return self._reader.merge(votes)

    def _prepare_item(self, item: Item, row: Row) -> None:
        """Let a subclass check or complete `item` before any call is made."""

    def _list_capabilities(self) -> list[Capability]:
        needs = {
            Capability.TOOLS: self.spec.tools or self._has_tool_messages(),
            Capability.STRUCTURED_OUTPUT: self.spec.structured_output,
        }
        return [capability for capability, is_needed in needs.items() if is_needed]

    def _has_tool_messages(self) -> bool:
        template = self._templates.messages
        return template is not None and any(
            message["role"] == "tool"
            for row in self._item_builder.rows
            for message in read_conversation(template, row).messages
        )


def _build_definition(spec: TaskFile) -> dict[str, Any]:
    definition = spec.model_dump(include=_SCORING_KEYS, exclude_defaults=True)
    if primary_scorers := spec.list_primary_scorers():
        definition["primary_scorers"] = sorted(primary_scorers)
    return definition


def _drop_none(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
