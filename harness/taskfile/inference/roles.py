"""Decide which columns are the question, its context, its options and the gold."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.taskfile.inference import column_names as names
from harness.taskfile.inference.columns import Column
from harness.taskfile.inference.content import is_conversation, is_image_reference, read_final_turns
from harness.taskfile.inference.options import OptionSet, find_distractors, find_options

# The fields that hold the text of a structured answer, as in `answers.text`.
_ANSWER_FIELD_NAMES = ("text", "spans", "aliases", "value")
_PART_NAMES = ("stem", "messages")  # fields that hold an object's question
_ASSERTION = re.compile(
    r"(?:not-)?(?:i?contains(?:-\w+)?|equals|regex|similar|llm-rubric|javascript|python"
    r"|starts-with|factuality|grade|fn)(?:\([\d.]+\))?:|is-json"
)
_ANSWER_MARKER = r"(?:answer(?: is)?\W{1,4}|\\boxed\{|#### |\nA: )"
_INPUT_NAMES = frozenset([*names.QUESTION_NAMES, *names.TEXT_NAMES, *names.CONTEXT_NAMES])
_INDEX_WORDS = frozenset(["idx", "index", "no", "num", "number", "id"])
_MAX_LEAK_SHARE = 0.1
_LEAK_SAMPLE_SIZE = 200


class UncertainColumnsError(Exception):
    """The columns' roles cannot be inferred reliably. The message gives the reason."""


@dataclass
class ColumnRoles:
    """The columns that a task uses.

    Attributes:
        prompt: The columns to show to the model, in order, without the options.
        gold: The gold column; None if the options or the conversations contain the gold.
        options: The options of a multiple-choice task.
        system: The column that holds a system prompt.
        messages: The column of conversations, which replaces `prompt`.
        images: The columns of images.
    """

    prompt: list[Column]
    gold: Column | None
    options: OptionSet | None = None
    system: Column | None = None
    messages: Column | None = None
    images: Sequence[Column] = ()


def assign_roles(
    columns: Sequence[Column], prompt: Sequence[Column] = (), gold: Column | None = None
) -> ColumnRoles:
    """Infer the roles that `prompt` and `gold`, which the user chose, leave open.

    Raises:
        UncertainColumnsError: More than one assignment is plausible, or none is.
    """
    images = [column for column in prompt or columns if column.is_mostly(is_image_reference)]
    images = [column for column in images if column is not gold]
    if prompt and len(images) == len(prompt):
        raise UncertainColumnsError("--prompt names only images, and no question")
    columns = [column for column in columns if column not in images]
    prompt = [column for column in prompt if column not in images]
    inputs = _expand_objects(prompt or [column for column in columns if column is not gold])
    if chat := _find_chat(inputs):
        if len(prompt) > 1:
            raise UncertainColumnsError(f"the conversation in {chat.path} must be the whole prompt")
        others = [column for column in _expand_objects(columns) if column.path != chat.path]
        if not prompt and (contexts := _find_contexts(others)):
            raise UncertainColumnsError(
                f"the prompt may need {_join_paths(contexts)} in addition to {chat.path}"
            )
        roles = _assign_chat_roles(chat, others, gold)
    else:
        roles = _assign_text_roles(columns, prompt, gold)
    roles.images = images
    return roles


def _assign_text_roles(
    columns: Sequence[Column], prompt: Sequence[Column], gold: Column | None
) -> ColumnRoles:
    if not prompt:
        _check_one_question_per_row(columns)
    prompt = _expand_objects(prompt)
    chosen_paths = {column.path for column in (*prompt, gold) if column}
    candidates = [
        column for column in _expand_objects(columns) if not gold or column.path != gold.path
    ]
    options = find_options([*candidates, gold] if gold else candidates)
    if options and gold in options.columns and not options.gold_expression:
        options = None
    option_paths = {column.path for column in options.columns} if options else set()
    prompt = [column for column in prompt if column.path not in option_paths]
    candidates = [column for column in candidates if column.path not in chosen_paths | option_paths]
    if options and options.gold_expression and (not gold or gold in options.columns):
        gold = None
    else:
        gold = gold or _find_gold(candidates, options, has_prompt=bool(prompt))
        options = options or find_distractors(candidates, gold)
        candidates = [column for column in candidates if column is not gold]
        gold = _select_answer_text(gold)
    system = next(iter(_filter_by_name(candidates, names.SYSTEM_NAMES)), None)
    if not prompt:
        prompt = _find_prompt([column for column in candidates if column is not system])
        if gold:
            _check_leak(prompt, gold)
    _check_prompt_columns(prompt)
    return ColumnRoles(prompt, gold, options, system)


def _check_prompt_columns(prompt: Sequence[Column]) -> None:
    for column in prompt:
        is_list = column.is_mostly(lambda value: isinstance(value, list))
        if is_list and column.name in names.QUESTION_NAMES:
            raise UncertainColumnsError(f"{column.path} contains a list in place of a question")


def _assign_chat_roles(chat: Column, others: Sequence[Column], gold: Column | None) -> ColumnRoles:
    """Without a column that is named as the gold, the final assistant turns are the gold."""
    roles = ColumnRoles([], gold, messages=chat)
    gold_names = [*names.EXPLICIT_GOLD_NAMES, *names.COMMON_GOLD_NAMES]
    if not gold and (_filter_by_name(others, gold_names) or not read_final_turns(chat)):
        roles.gold = _find_gold(others, None, has_prompt=True)
    roles.system = next(iter(_filter_by_name(others, names.SYSTEM_NAMES)), None)
    return roles


def _find_chat(columns: Sequence[Column]) -> Column | None:
    chats = [column for column in columns if column.is_mostly(is_conversation)]
    if len(chats) > 1:
        raise UncertainColumnsError(f"the conversation could be any of: {_join_paths(chats)}")
    return next(iter(chats), None)


def _expand_objects(columns: Iterable[Column]) -> list[Column]:
    """Replace each object column that contains a question, options or a gold by its fields."""
    result = []
    for column in columns:
        fields = [] if _is_atomic(column) else column.list_fields()
        if any(field.name in names.HEADER_NAMES or field.name in _PART_NAMES for field in fields):
            result.extend(_expand_objects(fields))
        else:
            result.append(column)
    return result


def _is_atomic(column: Column) -> bool:
    """Match a gold, a list of options or metadata, whose fields have no roles of their own."""
    atomic_words = names.GOLD_WORDS | names.OPTION_LIST_WORDS | {"meta", "metadata", "truth"}
    return bool(column.words & atomic_words) or column.name in names.WEAK_GOLD_NAMES


def _filter_by_name(columns: Sequence[Column], known_names: Iterable[str]) -> list[Column]:
    return [column for name in known_names for column in columns if column.name == name]


def _join_paths(columns: Iterable[Column]) -> str:
    return ", ".join(column.path for column in columns)


def _find_gold(columns: Sequence[Column], options: OptionSet | None, *, has_prompt: bool) -> Column:
    if any(column.name in names.CODE_TEST_NAMES for column in columns):
        raise UncertainColumnsError(
            "it looks like programming problems, which need `answer: code` and `tests:`"
        )
    matches = _match_gold_names(columns, options, has_prompt=has_prompt)
    if not matches:
        raise UncertainColumnsError("no column is named like a gold answer")
    if len(matches) > 1:
        raise UncertainColumnsError(f"the gold could be any of: {_join_paths(matches)}")
    [gold] = matches
    if gold.is_mostly(lambda value: isinstance(value, str) and _ASSERTION.match(value)):
        raise UncertainColumnsError(f"{gold.path} contains assertions, not gold answers")
    return gold


def _match_gold_names(
    columns: Sequence[Column], options: OptionSet | None, *, has_prompt: bool
) -> list[Column]:
    """Return the gold candidates of the first tier of names that has any."""
    if matches := _filter_by_name(columns, names.EXPLICIT_GOLD_NAMES):
        return matches[:1]
    if matches := _filter_by_name(columns, names.COMMON_GOLD_NAMES):
        return matches
    # Beside options, a column such as `answer_index` is the gold and not metadata.
    excluded_words = names.METADATA_WORDS - _INDEX_WORDS if options else names.METADATA_WORDS
    word_matches = [
        column
        for column in columns
        if column.words & names.GOLD_WORDS
        and not column.words & (excluded_words | names.PREDICTION_WORDS)
    ]
    weak_matches = _filter_by_name(columns, names.WEAK_GOLD_NAMES)
    if matches := list(dict.fromkeys([*word_matches, *weak_matches])):
        return matches
    # Beside a question, a category describes the row. Beside a text, it is the class to predict.
    has_question = _filter_by_name(columns, ["question", "prompt", "instruction", "problem"])
    if matches := _filter_by_name(columns, names.CLASS_NAMES):
        return [] if has_question else matches
    remaining = [column for column in columns if not column.words & names.METADATA_WORDS]
    if len(remaining) != (1 if has_prompt else 2):
        return []
    unnamed = [column for column in remaining if not _is_input_name(column)]
    if len(unnamed) == 2 and unnamed[1].is_prose() and not unnamed[0].is_prose():
        return unnamed  # either `class, text` or `term, definition`
    return [column for column in unnamed[-1:] if not column.words & names.PREDICTION_WORDS]


def _is_input_name(column: Column) -> bool:
    return bool(column.words & _INPUT_NAMES)


def _check_one_question_per_row(columns: Sequence[Column]) -> None:
    for column in columns:
        if column.is_mostly(_contains_questions):
            raise UncertainColumnsError(
                f"{column.path} nests several questions in each row. Flatten the data to one "
                "question per row"
            )


def _contains_questions(value: Any) -> bool:
    """Match a list of records that have questions of their own, at any depth."""
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return False
    return "question" in value[0] or any(map(_contains_questions, value[0].values()))


def _select_answer_text(gold: Column) -> Column:
    """Reduce a structured answer, such as `{"text": [...], "answer_start": [...]}`, to its text."""
    if "answer" not in gold.name:
        return gold
    if gold.is_mostly(lambda value: isinstance(value, list) and _has_text_field(value[0])):
        return Column(
            f"{gold.path} | map(attribute='text') | list", gold.list_element_fields("text")
        )
    return next(iter(_filter_by_name(gold.list_fields(), _ANSWER_FIELD_NAMES)), gold)


def _has_text_field(value: Any) -> bool:
    return isinstance(value, dict) and "text" in value


def _find_prompt(columns: Sequence[Column]) -> list[Column]:
    derived_words = names.ANSWER_DERIVED_WORDS | names.PREDICTION_WORDS
    inputs = [
        column
        for column in columns
        if not column.words & derived_words and not names.DISTRACTOR_NAME.fullmatch(column.name)
    ]
    content = [column for column in inputs if not _is_metadata(column)]
    contexts = _find_contexts(content)
    question = _find_question([column for column in content if column not in contexts], contexts)
    unparsed_options = [column for column in content if column.words & names.OPTION_LIST_WORDS]
    prompt = list(dict.fromkeys([*contexts, *question, *unparsed_options]))
    unexplained = [
        column
        for column in content
        if column not in prompt
        and (column.is_prose() or column.name in _INPUT_NAMES)
        and not _is_part_of(column, prompt)
    ]
    if unexplained:
        raise UncertainColumnsError(
            f"the prompt may need {_join_paths(unexplained)} in addition to {_join_paths(prompt)}"
        )
    return prompt


def _is_metadata(column: Column) -> bool:
    if column.name in ("source", "src") and column.is_prose():
        return False  # a text to translate or summarize, and not the row's provenance
    return bool(column.words & names.METADATA_WORDS)


def _find_contexts(columns: Sequence[Column]) -> list[Column]:
    """Match a context's name exactly, or as the last word, as in `reading_passage`."""
    return [
        column
        for name in names.CONTEXT_NAMES
        for column in columns
        if column.name == name or (column.name.endswith(f"_{name}") and column.is_prose())
    ]


def _find_question(columns: Sequence[Column], contexts: Sequence[Column]) -> list[Column]:
    """Return the question column, or an empty list if `contexts` are the whole prompt."""
    known_names = [*names.QUESTION_NAMES, *names.TEXT_NAMES]
    if matches := _filter_by_name(columns, known_names):
        return matches[:1]
    if matches := [column for column in columns if column.words & set(known_names)]:
        return matches[:1]
    if contexts:
        return []
    matches = [column for column in columns if column.is_mostly(_is_text)]
    if len(columns) > 1:
        matches = list(filter(Column.is_prose, matches))
    if len(matches) != 1:
        raise UncertainColumnsError("no column is named like a question")
    return matches


def _is_text(value: Any) -> bool:
    return (
        isinstance(value, str) and value.lower() not in ("true", "false") and not value.isdecimal()
    )


def _is_part_of(column: Column, prompt: Sequence[Column]) -> bool:
    """Return whether a prompt column already contains `column`'s text in every row."""
    return any(
        all(
            part.lower() in text.lower()
            for part, text in zip(column.texts, shown.texts, strict=True)
        )
        for shown in prompt
    )


def _check_leak(prompt: Sequence[Column], gold: Column) -> None:
    """Reject a column that equals the gold or states it as the answer, as a model's reply does."""
    for column in prompt:
        pairs = list(zip(column.texts, gold.texts[:_LEAK_SAMPLE_SIZE], strict=False))
        leak_count = sum(_contains_answer_statement(text, gold_text) for text, gold_text in pairs)
        if leak_count > _MAX_LEAK_SHARE * len(pairs):
            raise UncertainColumnsError(f"{column.path} contains the gold answer in {gold.path}")


def _contains_answer_statement(text: str, gold_text: str) -> bool:
    if not gold_text or gold_text not in text:
        return False
    statement = rf"{_ANSWER_MARKER}{re.escape(gold_text)}\W*$"
    return text == gold_text or bool(re.search(statement, text, re.IGNORECASE))
