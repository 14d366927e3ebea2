"""`harness init`: write a commented task file for a data file."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.errors import InputError, truncate_text
from harness.tables.options import TableOptions
from harness.tables.reader import read_rows
from harness.tables.row import HeaderStatus, Row, normalize_column_name
from harness.taskfile.inference.column_names import GROUP_NAME, HEADER_NAMES
from harness.taskfile.inference.columns import Column, find_column, list_columns
from harness.taskfile.inference.headerless import infer_column_names
from harness.taskfile.inference.keys import build_keys
from harness.taskfile.inference.roles import ColumnRoles, UncertainColumnsError, assign_roles
from harness.taskfile.task import load_task_file
from harness.taskfile.yaml_subset import format_yaml

_MAX_LISTED_COLUMN_COUNT = 30
_SAMPLE_LENGTH = 60
_TASK_FILE = """\
# Inferred from {file_name}, whose columns are: {column_names}.
# To try it, give this file to `harness run` with --model PROVIDER/MODEL --limit 20.

data: {data}
{source_keys}
{question}

# The correct answer, and how it and the replies are read: number, label, choice, text, math, json,
# code or tool_call. Free text needs `answer: judge`, with a rubric under `judge:`.
{gold}
answer: {answer}
{other_keys}
{suggestions}
"""
_SUGGESTIONS = {
    "system": "# system: You are a careful assistant.",
    "temperature": "# temperature: 0.7",
    "max_tokens": "# max_tokens: 1024",
    "by": "# by: [a_column]                          # break the results down",
    "examples": "# examples: {data: other.csv, shots: 3}   # few-shot examples",
}


def write_task_file(
    data: Path,
    output_path: Path | None,
    sheet: str | None = None,
    *,
    prompt_columns: Sequence[str] = (),
    gold_column: str | None = None,
) -> Path:
    """Infer a task from the table `data`, write its task file, and check every item.

    Args:
        data: The data file.
        output_path: The file to create. By default it is next to `data`, with the suffix `.yaml`.
        sheet: The name of a workbook's sheet.
        prompt_columns: The columns to show to the model. By default they are inferred.
        gold_column: The column of correct answers. By default it is inferred.

    Returns:
        The path of the task file.

    Raises:
        InputError: The columns' roles are uncertain, `output_path` exists, or a row is invalid.
            Only in the last case is the file written.
    """
    output_path = output_path or data.with_name(data.name.partition(".")[0] + ".yaml")
    if output_path.exists():
        raise InputError(f"{output_path} exists, and is never overwritten. Pass --out FILE")
    rows = _read_data(data, sheet, [*prompt_columns, *filter(None, [gold_column])])
    columns = list_columns(rows)
    try:
        roles = _resolve_roles(rows[0], columns, prompt_columns, gold_column)
    except UncertainColumnsError as error:
        raise InputError(_describe_candidates(data, columns, str(error))) from None
    keys = build_keys(roles, columns)
    keys["data"] = os.path.relpath(data, output_path.parent)
    text = _format_task_file(data, keys, _build_source_keys(rows[0], sheet), columns)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_text(text, encoding="utf-8")
    _check_items(output_path)
    return output_path


def _read_data(data: Path, sheet: str | None, chosen_columns: Sequence[str]) -> list[Row]:
    expected_columns = HEADER_NAMES.union(map(normalize_column_name, chosen_columns))
    options = TableOptions(str(data), expected_columns, sheet=sheet, detect_header=True)
    rows = list(read_rows(options))
    if rows[0].dialect.header_status is HeaderStatus.MISSING and not chosen_columns:
        columns = list_columns(rows)
        if len(columns) == len(rows[0]) and (column_names := infer_column_names(columns)):
            return list(read_rows(options._replace(columns=column_names)))
    return rows


def _resolve_roles(
    first_row: Row,
    columns: Sequence[Column],
    prompt_columns: Sequence[str],
    gold_column: str | None,
) -> ColumnRoles:
    prompt = [find_column(columns, path, "--prompt") for path in prompt_columns]
    gold = find_column(columns, gold_column, "--gold") if gold_column else None
    if gold and any(column.path == gold.path for column in prompt):
        raise InputError(f"--prompt must not include the gold column {gold.path}")
    if not (prompt or gold):
        if first_row.dialect.header_status is HeaderStatus.UNCERTAIN:
            raise UncertainColumnsError("its first line could be a header or data")
        if first_row.dialect.header_status is HeaderStatus.MISSING and "column_1" in first_row:
            raise UncertainColumnsError("it has no header, so its `columns` are numbered")
    return assign_roles(columns, prompt, gold)


def _describe_candidates(data: Path, columns: Sequence[Column], reason: str) -> str:
    lines = [f"cannot infer a task from {data}: {reason}. Its columns, with a value of each:"]
    for column in columns[:_MAX_LISTED_COLUMN_COUNT]:
        sample = truncate_text(next(filter(None, column.texts), ""), _SAMPLE_LENGTH)
        lines.append(f"  {column.path}: {sample}")
    if len(columns) > _MAX_LISTED_COLUMN_COUNT:
        lines.append(f"  and {len(columns) - _MAX_LISTED_COLUMN_COUNT} more")
    command = f"harness init {shlex.quote(str(data))} --prompt COLUMN[,COLUMN] --gold COLUMN"
    return "\n".join([*lines, f"Name the columns to use: {command}"])


def _build_source_keys(first_row: Row, sheet: str | None) -> dict[str, Any]:
    is_headerless = first_row.dialect.header_status is HeaderStatus.MISSING
    keys = {
        "sheet": sheet,
        "columns": ", ".join(first_row) if is_headerless else None,
        "encoding": first_row.dialect.guessed_encoding,
    }
    return {key: value for key, value in keys.items() if value}


def _format_task_file(
    data: Path, keys: Mapping[str, Any], source_keys: Mapping[str, Any], columns: Sequence[Column]
) -> str:
    commented_keys = ("data", "prompt", "messages", "gold", "answer")
    other_keys = {key: value for key, value in keys.items() if key not in commented_keys}
    suggestions = [line for key, line in _SUGGESTIONS.items() if key not in keys]
    suggestions.extend(
        f"# group: {column.path}   # only if the rows that share a value are not independent"
        for column in columns
        if GROUP_NAME.search(column.name)
    )
    return _TASK_FILE.format(
        file_name=json.dumps(data.name, ensure_ascii=False),
        column_names=", ".join(column.path for column in columns),
        data=json.dumps(keys["data"], ensure_ascii=False),
        source_keys=format_yaml(source_keys),
        question=_format_question(keys),
        gold=_format_gold(keys),
        answer=keys["answer"],
        other_keys=format_yaml(other_keys),
        suggestions="\n".join(suggestions),
    )


def _format_question(keys: Mapping[str, Any]) -> str:
    if "messages" in keys:
        key = format_yaml({"messages": keys["messages"]}).rstrip()
        return f"# The column of conversations. A final assistant turn is not sent.\n{key}"
    prompt: str = keys["prompt"].replace("\n", "\n  ")
    return "# Each {{ name }} is replaced by that column of a row.\nprompt: |\n  " + prompt


def _format_gold(keys: Mapping[str, Any]) -> str:
    if "gold" not in keys:
        return "# Without `gold:`, it is each conversation's final assistant turn."
    return f"gold: {json.dumps(keys['gold'], ensure_ascii=False)}"


def _check_items(task_path: Path) -> None:
    try:
        for _ in load_task_file(task_path, {}).items():
            pass
    except InputError as error:
        raise InputError(f"wrote {task_path}, but it cannot run yet: {error}") from None
