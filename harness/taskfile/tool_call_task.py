"""The task for `answer: tool_call`."""

from collections.abc import Sequence
from pathlib import Path

from harness.answers.tool_calls import ToolCallReader
from harness.answers.tool_specs import parse_tool_specs
from harness.ask import Ask
from harness.errors import InputError
from harness.item import Item
from harness.messages import ToolSpec
from harness.tables.row import Row
from harness.task import Outcome
from harness.taskfile.cells import parse_literal
from harness.taskfile.file_task import FileTask
from harness.taskfile.golds import create_gold_error
from harness.taskfile.rows import create_item_row
from harness.taskfile.spec import TaskFile
from harness.taskfile.template_set import TemplateSet
from harness.tools import Tool


class ToolCallTask(FileTask):
    """A task that scores the tool calls of one reply, without running them."""

    def __init__(self, spec: TaskFile, templates: TemplateSet, directory: Path) -> None:
        super().__init__(spec, templates, directory)
        self._call_reader = self._reader = ToolCallReader()
        self._shared_definitions = [entry for entry in spec.tools if isinstance(entry, dict)]
        for tool in self._tools:
            if not isinstance(tool, Tool):
                raise InputError(
                    f"{templates.task_name}: `answer: tool_call` runs no tool, so tools cannot "
                    "name a class"
                )
            self._shared_definitions.append(dict(tool.spec))

    async def sample(self, item: Item, ask: Ask) -> Outcome:
        specs = self._read_tool_specs(create_item_row(item))
        specs.extend(tool.spec for tool in ask.run_tools)
        vote = self._call_reader.read_reply(await ask.generate_reply(item.prompt, tools=specs))
        return Outcome() if vote is None else Outcome(vote, self.score(vote, item))

    def _prepare_item(self, item: Item, row: Row) -> None:
        specs = self._read_tool_specs(row)
        golds = [self._parse_gold(text, specs, row) for text in (item.gold, *item.other_golds)]
        item.gold = golds[0]
        item.other_golds = golds[1:]

    def _read_tool_specs(self, row: Row) -> list[ToolSpec]:
        definitions = list(self._shared_definitions)
        for template in self._templates.tool_columns:
            cell = parse_literal(template.evaluate(row))
            definitions.extend(cell if isinstance(cell, list) else [cell])
        try:
            return parse_tool_specs(definitions)
        except ValueError as error:
            raise InputError(f"{row.source_location}: invalid tools: {error}") from None

    def _parse_gold(self, text: str, specs: Sequence[ToolSpec], row: Row) -> str:
        try:
            return self._call_reader.parse_gold_calls(text, specs)
        except ValueError as error:
            raise create_gold_error(text, self.spec, row, error) from None
