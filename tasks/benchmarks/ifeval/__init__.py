"""IFEval: instructions that a program can verify.

Zhou et al., 2023, "Instruction-Following Evaluation for Large Language Models"; CC BY 4.0.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from harness import InputError, Item, Row, Score, Scorer, ScoringContext, Task, read_table

from .checkers import CHECKERS

_URL = (
    "https://raw.githubusercontent.com/google-research/google-research/"
    "015539128d9a7dbe14b5f5308a198a15da808949/instruction_following_eval/data/input_data.jsonl"
)
_SHA256 = "67ffeee0fcb87c317c5b08a2de85557b4a7e96ada6178aa645b4954fe4b53d49"
_COLUMNS = ("key", "prompt", "instruction_id_list", "kwargs")
_TRIAL_REPLY = "Text"


class IFEval(Task):
    """A reply is correct if it follows every instruction of its prompt, checked strictly.

    Args:
        data: A table with the publisher's columns, in place of the download.
    """

    primary_scorers = ("strict",)

    def __init__(self, data: str = _URL) -> None:
        self._source = data

    def items(self) -> Iterator[Item]:
        sha256 = _SHA256 if self._source == _URL else None
        for row in read_table(self._source, _COLUMNS, sha256=sha256):
            if not row.get_text("prompt").strip():
                raise InputError(f"{row.source_location}: the prompt is empty")
            fields = {"instructions": _parse_instructions(row)}
            yield Item(row.get_text("key"), row.get_text("prompt"), fields=fields)

    def get_scorers(self) -> Mapping[str, Scorer]:
        return {
            "strict": partial(_score_reply, is_loose=False, gives_partial_credit=False),
            "loose": partial(_score_reply, is_loose=True, gives_partial_credit=False),
            "strict_instructions": partial(_score_reply, is_loose=False, gives_partial_credit=True),
            "loose_instructions": partial(_score_reply, is_loose=True, gives_partial_credit=True),
        }


def check_instructions(item: Item, reply: str, *, is_loose: bool) -> list[bool]:
    """Return whether `reply` follows each instruction of `item`."""
    texts = _list_loose_variants(reply) if is_loose else [reply]
    return [
        any(CHECKERS[each["id"]](text, **each["arguments"]) for text in texts if text.strip())
        for each in item.fields["instructions"]
    ]


async def _score_reply(
    context: ScoringContext, *, is_loose: bool, gives_partial_credit: bool
) -> Score:
    verdicts = check_instructions(context.item, context.reply, is_loose=is_loose)
    pairs = zip(context.item.fields["instructions"], verdicts, strict=True)
    failed_ids = [instruction["id"] for instruction, is_followed in pairs if not is_followed]
    if not failed_ids:
        return Score(value=1)
    value = sum(verdicts) / len(verdicts) if gives_partial_credit else 0
    return Score(value=value, explanation=f"not followed: {', '.join(failed_ids)}")


def _list_loose_variants(reply: str) -> list[str]:
    """Return `reply` with and without its first line, its last line and its asterisks."""
    lines = reply.split("\n")
    shortened = ("\n".join(kept).strip() for kept in (lines[1:], lines[:-1], lines[1:-1]))
    texts = [reply, *shortened]
    return list(dict.fromkeys([*texts, *(text.replace("*", "") for text in texts)]))


def _parse_instructions(row: Row) -> list[dict[str, Any]]:
    try:
        pairs = zip(row["instruction_id_list"], row["kwargs"], strict=True)
        instructions = [_parse_instruction(*pair) for pair in pairs]
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{row.source_location}: invalid instructions: {error}") from None
    if not instructions:
        raise InputError(f"{row.source_location}: instruction_id_list is empty")
    return instructions


def _parse_instruction(instruction_id: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """Apply the instruction once, so that invalid `keywords` fail before any call."""
    if instruction_id not in CHECKERS:
        raise ValueError(f"unknown instruction {instruction_id!r}")
    # A table with one schema for all rows has null for each keyword that does not apply.
    arguments = {name: value for name, value in keywords.items() if value is not None}
    try:
        CHECKERS[instruction_id](_TRIAL_REPLY, **arguments)
    except AttributeError, TypeError:
        raise ValueError(
            f"{instruction_id} has a missing, unknown or mistyped keyword in {arguments}"
        ) from None
    return {"id": instruction_id, "arguments": arguments}
