"""Convert the rows of a task file's data to items."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from harness.errors import InputError
from harness.item import Item
from harness.messages import Message, Prompt, list_images, to_messages
from harness.tables.row import Row
from harness.taskfile.choices import format_options, read_options, shuffle_options
from harness.taskfile.examples import ExampleRows
from harness.taskfile.golds import GoldParser
from harness.taskfile.images import replace_data_uris
from harness.taskfile.prompts import build_prompt, list_image_references, load_images
from harness.taskfile.rows import (
    describe_guessed_encoding,
    get_data_directory,
    select_rows,
)
from harness.taskfile.spec import Source, TaskFile
from harness.taskfile.template_set import TemplateSet


class _Example(NamedTuple):
    """A few-shot example."""

    prompt: Prompt
    unshuffled_prompt: Prompt
    reply: str


class ItemBuilder:
    """Loads a task file's rows, and builds their items one at a time.

    Attributes:
        rows: The rows that `parts` and `where` select.
        gold_parser: The parser of their golds.
    """

    def __init__(
        self,
        spec: TaskFile,
        templates: TemplateSet,
        task_directory: Path,
        scorer_columns: Sequence[str],
    ) -> None:
        self._spec = spec
        self._templates = templates
        self._task_directory = task_directory
        self._rows_with_ids = list(
            select_rows(spec, [*templates.get_used_columns(), *scorer_columns])
        )
        if not self._rows_with_ids:
            reason = ": `where` or `parts` excludes them all" if spec.where or spec.parts else ""
            raise InputError(f"{templates.task_name}: the data has no rows{reason}")
        self.rows = [row for _, row in self._rows_with_ids]
        self._example_rows = ExampleRows(spec.examples, templates)
        self.gold_parser = GoldParser(spec, templates, self.rows)

    def collect_warnings(self) -> list[str]:
        """Return the warnings about the templates and the data."""
        warnings = [
            *self._templates.check_placeholders(self.rows[0]),
            describe_guessed_encoding(self.rows),
            describe_guessed_encoding(list(chain(*self._example_rows.groups.values()))),
            self._describe_rows_without_images(),
        ]
        return list(filter(None, warnings))

    def iterate_golds(self) -> Iterator[str]:
        """Yield the golds of all rows in canonical form, for a task without options."""
        for row in self.rows:
            yield from self.gold_parser.parse_golds(row, ())

    def iterate_items(self) -> Iterator[tuple[Item, Row]]:
        """Yield each item with its row. An invalid row raises `InputError`."""
        examples_by_group = {
            group: list(self._build_examples(rows))
            for group, rows in self._example_rows.groups.items()
        }
        rows_by_id: dict[str, Row] = {}
        for default_id, row in self._rows_with_ids:
            item_id = self._templates.id.render(row) if self._templates.id else default_id
            _check_id(item_id, row, rows_by_id)
            item = self._build_item(item_id, row, self._spec, self._spec.shuffle)
            if self._spec.group:
                item.group = row.get_text(self._spec.group) or None
            for column in self._spec.by:
                row.get_text(column)  # raises for an unknown column before any call is made
            if examples_by_group:
                examples = examples_by_group[self._example_rows.find_group(row)]
                item.prompt = self._prepend_examples(item, row, examples)
            yield item, row

    def _build_item(self, item_id: str, row: Row, source: Source, seed: int | None) -> Item:
        """Build the item of `row`, with its options shuffled by `seed` unless that is None."""
        options = read_options(self._templates.choices, row)
        golds = self.gold_parser.parse_golds(row, options)
        if seed is not None:
            options, golds = shuffle_options(options, golds, f"{seed} {item_id}")
        variables = {}
        if options:
            variables["choices"] = format_options(options)
        if self.gold_parser.labels:
            variables["labels"] = ", ".join(self.gold_parser.labels)
        prompt, system = build_prompt(self._templates, row, variables)
        item = Item(
            item_id, prompt, golds[0], row, other_golds=golds[1:], choices=options, system=system
        )
        if not isinstance(prompt, str) and list_images(prompt):
            data_directory = get_data_directory(source, row) or self._task_directory
            load_images(prompt, [data_directory, self._task_directory], row)
            item.fields = replace_data_uris(row)
        return item

    def _describe_rows_without_images(self) -> str | None:
        if not self._templates.images:
            return None
        rows = [row for row in self.rows if not list_image_references(self._templates, row)]
        if not rows:
            return None
        return (
            f"`images` is empty for {len(rows):,} of {len(self.rows):,} rows, which are sent as "
            f"text. The first is {rows[0].source_location}"
        )

    def _build_examples(self, rows: Sequence[Row]) -> Iterator[_Example]:
        source = self._spec.examples
        assert source
        for row_index, row in enumerate(rows):
            item = self._build_item(f"example {row_index}", row, source, self._spec.shuffle)
            unshuffled_prompt = self._build_unshuffled_prompt(item, row, source)
            yield _Example(item.prompt, unshuffled_prompt, self._build_example_reply(item, row))

    def _build_unshuffled_prompt(self, item: Item, row: Row, source: Source) -> Prompt:
        if self._spec.shuffle is None:
            return item.prompt
        return self._build_item(item.id, row, source, seed=None).prompt

    def _prepend_examples(
        self, item: Item, row: Row, examples: Sequence[_Example]
    ) -> list[Message]:
        """Leave out an example of the item's own question, because it would reveal the gold."""
        unshuffled_prompt = self._build_unshuffled_prompt(item, row, self._spec)
        messages: list[Message] = []
        for example in examples:
            if example.prompt != item.prompt and example.unshuffled_prompt != unshuffled_prompt:
                messages.extend(to_messages(example.prompt))
                messages.append({"role": "assistant", "content": example.reply})
        return [*messages, *to_messages(item.prompt)]

    def _build_example_reply(self, example: Item, row: Row) -> str:
        if self._spec.method == "loglikelihood":  # the reply must have the form that is scored
            if self._spec.continuation == "letter":
                return example.gold
            letters = example.gold.split(",")
            return ", ".join(example.choices[ascii_uppercase.index(each)] for each in letters)
        if self._templates.example_reply:
            return self._templates.example_reply.render(row, {"gold": example.gold})
        return example.gold if example.choices else self.gold_parser.render_texts(row)[0]


def _check_id(item_id: str, row: Row, rows_by_id: dict[str, Row]) -> None:
    """Add `row` to `rows_by_id`, and raise `InputError` for an empty or duplicate id."""
    first_row = rows_by_id.setdefault(item_id, row)
    if item_id and first_row is row:
        return
    problem = f"is also the id of {first_row.source_location}" if item_id else "is empty"
    raise InputError(
        f"{row.source_location}: the id {item_id!r} {problem}. Correct it, or set `id:`"
    )
