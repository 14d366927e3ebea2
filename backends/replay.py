"""Serves recorded replies from a table, so that outputs generated elsewhere can be scored."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from harness import Capability, Fatal, InputError, Reply, Request, Row, ToolCall, Usage, read_table

from .tool_calls import build_tool_call

_MAX_COUNT = 10**9
_MAX_LISTED_IDS = 3
_MAX_QUOTED_LENGTH = 40  # characters


class _ReplyKey(NamedTuple):
    item_id: str
    sample_index: int
    step_index: int


class _ToolCallRecord(BaseModel):
    name: str
    arguments: Any = None
    id: str | None = None
    parse_error: str | None = None


_TOOL_CALL_RECORDS = TypeAdapter(list[_ToolCallRecord])


class Replay:
    """Replies from a table. An item's rows are its samples, unless a `sample` column numbers them.

    Args:
        file: The table.
        id: The id column, or several such as `task,id`, whose values are joined by `/`.
        text: The column of the replies.

    Raises:
        InputError: A row is malformed, or two rows are for the same call.
    """

    offline = True
    depends_on_item_id = True
    capabilities = frozenset({Capability.IMAGES, Capability.TOOLS, Capability.STRUCTURED_OUTPUT})

    def __init__(self, file: Path, id: str = "id", text: str = "text") -> None:
        self._file = file
        self._replies: dict[_ReplyKey, Reply] = {}
        id_columns = id.split(",")
        row_counts = Counter[tuple[str, int]]()
        for row in read_table(file, expected_columns=[*id_columns, text]):
            item_id = "/".join(row.get_text(column) for column in id_columns)
            step_index = _parse_count(row, "step") or 0
            sample_index = row_counts[item_id, step_index]
            if "sample" in row:
                sample_index = _parse_count(row, "sample") or 0
            key = _ReplyKey(item_id, sample_index, step_index)
            if key in self._replies:
                raise InputError(
                    f"{row.source_location}: a second reply for sample {sample_index} of item "
                    f"{item_id}"
                )
            self._replies[key] = _parse_reply(row, text)
            row_counts[item_id, step_index] += 1

    def check_items(self, ids: Iterable[str], n: int) -> list[str]:
        """Return warnings about the rows that a run of `n` samples per item will not use.

        Raises:
            InputError: No row has one of the task's `ids`.
        """
        task_ids = dict.fromkeys(ids)
        unknown_keys = [key for key in self._replies if key.item_id not in task_ids]
        if len(unknown_keys) == len(self._replies):
            raise InputError(
                f"no id in {self._file} is an id of the task: the file has "
                f"{_format_ids(key.item_id for key in unknown_keys)}, and the task has "
                f"{_format_ids(task_ids)}. Select the id column with -b id=COLUMN"
            )
        surplus_keys = [
            key for key in self._replies if key.item_id in task_ids and key.sample_index >= n
        ]
        warnings = []
        if unknown_keys:
            warnings.append(self._describe_unused_rows(unknown_keys, "unknown ids"))
        if surplus_keys:
            required_n = max(key.sample_index for key in surplus_keys) + 1
            description = self._describe_unused_rows(surplus_keys, f"samples beyond n = {n}")
            warnings.append(f"{description}. Give -n {required_n} to use all samples")
        return warnings

    async def complete(self, request: Request) -> Reply:
        reply = self._replies.get(_ReplyKey(request.item, request.sample, request.step))
        if reply is None:
            step = f", step {request.step}" if request.step else ""
            raise Fatal(
                f"{self._file} has no reply for item {request.item}, sample {request.sample}{step}"
                ". Its ids must be the task's, with a row for each of the n samples",
                Usage(),
            )
        return reply

    def _describe_unused_rows(self, keys: list[_ReplyKey], cause: str) -> str:
        item_ids = _format_ids(key.item_id for key in keys)
        return (
            f"{self._file} has unused rows with {cause}: {len(keys):,} of {len(self._replies):,} "
            f"(ids {item_ids})"
        )


def _parse_reply(row: Row, text_column: str) -> Reply:
    input_tokens = _parse_count(row, "input_tokens")
    output_tokens = _parse_count(row, "output_tokens")
    usage = None
    if input_tokens is not None or output_tokens is not None:
        usage = Usage(input=input_tokens or 0, output=output_tokens or 0)
    tool_calls = _parse_tool_calls(row)
    is_text_optional = row.get("tool_calls") not in (None, "")
    text = "" if is_text_optional and not row.has_column(text_column) else row.get_text(text_column)
    is_truncated = row.get("truncated") or False
    try:
        return Reply(text=text, truncated=is_truncated, usage=usage, tool_calls=tool_calls)
    except ValidationError:
        raise _build_cell_error(row, "truncated", "true or false") from None


def _parse_tool_calls(row: Row) -> list[ToolCall] | None:
    if not row.get("tool_calls"):
        return None
    try:
        records = _TOOL_CALL_RECORDS.validate_json(row.get_text("tool_calls"))
    except ValidationError:
        expected = "a JSON list of objects with a name and arguments"
        raise _build_cell_error(row, "tool_calls", expected) from None
    calls = []
    for index, record in enumerate(records):
        call = build_tool_call(index, record.id, record.name, record.arguments)
        if record.parse_error:
            call["parse_error"] = record.parse_error
        calls.append(call)
    return calls or None


def _parse_count(row: Row, column: str) -> int | None:
    """Return the integer in `column`, such as `3` or `3.0`, or None if it is absent or empty."""
    if row.get(column) in (None, ""):
        return None
    with suppress(ValueError):
        number = float(row.get_text(column))
        if number.is_integer() and 0 <= number <= _MAX_COUNT:
            return int(number)
    raise _build_cell_error(row, column, f"an integer from 0 to {_MAX_COUNT}")


def _build_cell_error(row: Row, column: str, expected: str) -> InputError:
    value = row.get_text(column)[:_MAX_QUOTED_LENGTH]
    return InputError(f"{row.source_location}: {column} must be {expected}, not {value!r}")


def _format_ids(ids: Iterable[str]) -> str:
    unique_ids = list(dict.fromkeys(ids))
    text = ", ".join(map(repr, unique_ids[:_MAX_LISTED_IDS]))
    return f"{text}, ..." if len(unique_ids) > _MAX_LISTED_IDS else text
