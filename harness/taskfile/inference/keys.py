"""Build the keys of a task file from the roles of its columns."""

from collections.abc import Sequence
from typing import Any

from harness.taskfile.inference import column_names as names
from harness.taskfile.inference.answer_kind import infer_answer_kind
from harness.taskfile.inference.columns import Column, format_placeholder
from harness.taskfile.inference.content import list_final_turns, read_final_turns
from harness.taskfile.inference.options import OptionSet, infer_gold_expression
from harness.taskfile.inference.roles import ColumnRoles
from harness.taskfile.readers import collect_labels

_DEFAULT_RUBRIC = "The reply agrees with the reference in substance. Its wording may differ."
_SHUFFLE_SEED = 0
_REQUIRED_NAMES = frozenset(names.QUESTION_NAMES) - {"input"}  # optional beside `instruction`
_INSTRUCTIONS = {
    "number": 'Think step by step, then end with "Answer:" and the number.',
    "label": 'Choose one of: {{ labels }}.\nEnd with "Answer:" and your choice.',
    "choice": 'End with "Answer:" and the letter of the right option.',
    "math": "Think step by step, then put the answer in \\boxed{}.",
    "json": "Reply with JSON only.",
    "text": 'End with "Answer:" and the answer alone, as briefly as you can.',
    "judge": "",
}
_SEVERAL_LETTERS_INSTRUCTION = 'End with "Answer:" and the letters of all right options.'


def build_keys(roles: ColumnRoles, columns: Sequence[Column]) -> dict[str, Any]:
    """Return every key of the task file except those that locate the data."""
    keys = _build_chat_keys(roles, columns) if roles.messages else _build_text_keys(roles)
    if roles.images:
        keys["images"] = [format_placeholder(column.expression) for column in roles.images]
    if roles.system:
        keys["system"] = format_placeholder(roles.system.expression)
    if id_template := _infer_id_template(columns, roles):
        keys["id"] = id_template
    return keys


def _build_text_keys(roles: ColumnRoles) -> dict[str, Any]:
    keys = (
        _build_choice_keys(roles.gold, roles.options)
        if roles.options
        else _build_open_keys(roles.gold, roles.prompt)
    )
    lines = [_format_prompt_line(column, roles) for column in roles.prompt]
    instruction = _INSTRUCTIONS[keys["answer"]]
    if roles.options:
        lines.append(format_placeholder("choices"))
        if roles.gold and any(map(_is_several_letters, roles.gold.texts)):
            instruction = _SEVERAL_LETTERS_INSTRUCTION
    keys["prompt"] = "\n".join([*lines, instruction]).rstrip()
    return keys


def _build_chat_keys(roles: ColumnRoles, columns: Sequence[Column]) -> dict[str, Any]:
    assert roles.messages
    path = roles.messages.path
    tools = next((column for column in columns if column.name in names.TOOL_NAMES), None)
    if not roles.gold and any("tool_calls" in turn for turn in list_final_turns(roles.messages)):
        return {"messages": path, "answer": "tool_call", "tools": tools.path if tools else []}
    keys = _build_open_keys(roles.gold or read_final_turns(roles.messages), [roles.messages])
    if not roles.gold:
        del keys["gold"]
    return {"messages": path, **keys}


def _build_choice_keys(gold: Column | None, options: OptionSet) -> dict[str, Any]:
    keys: dict[str, Any] = {
        "answer": "choice",
        "choices": [format_placeholder(expression) for expression in options.expressions],
    }
    if options.gold_expression and (gold is None or gold in options.columns):
        keys["gold"] = format_placeholder(options.gold_expression)
        keys["shuffle"] = _SHUFFLE_SEED  # such data usually lists the correct option first
    else:
        assert gold
        keys["gold"] = format_placeholder(infer_gold_expression(gold, options))
    return keys


def _build_open_keys(gold: Column | None, prompt: Sequence[Column]) -> dict[str, Any]:
    assert gold
    kind = infer_answer_kind(gold, prompt)
    keys: dict[str, Any] = {"answer": kind, "gold": format_placeholder(gold.path)}
    if kind == "label":
        # An explicit list exposes a misspelt label, and keeps the prompt when a gold is corrected.
        keys["labels"] = collect_labels(gold.texts)
    elif kind == "judge":
        keys["judge"] = {"rubric": _DEFAULT_RUBRIC}
    return keys


def _is_several_letters(text: str) -> bool:
    letters = [letter.strip() for letter in text.split(",")]
    return len(letters) > 1 and all(len(letter) == 1 and letter.isupper() for letter in letters)


def _format_prompt_line(column: Column, roles: ColumnRoles) -> str:
    """Label a short value, such as a language, whose meaning its text does not convey."""
    is_self_explanatory = column.name in names.HEADER_NAMES or column.is_prose()
    if len(roles.prompt) == 1 or (column.name in _REQUIRED_NAMES):
        return format_placeholder(column.path)  # a row without its question is an error
    if is_self_explanatory and column.name not in names.TARGET_TERM_NAMES:
        return format_placeholder(column.expression)
    return f"{column.name}: {format_placeholder(column.expression)}"


def _infer_id_template(columns: Sequence[Column], roles: ColumnRoles) -> str | None:
    """Find a unique column, so that sorting the rows does not change the items' ids."""
    unique_columns = [
        column
        for column in columns
        if names.ID_NAME.search(column.name)
        and column is not roles.gold
        and len(set(column.texts) - {""}) == len(column.texts)
    ]
    if any(column.name == "id" for column in unique_columns):
        return None  # the default
    return format_placeholder(unique_columns[0].path) if unique_columns else None
