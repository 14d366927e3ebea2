"""The two replies of an item whose score changed, with their differences marked."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from harness.analysis.item_results import find_item_result
from harness.analysis.replies import get_reply_text, read_item_replies
from harness.messages import Prompt
from harness.results.changes import Change
from harness.storage.run_file import RunFile
from harness.viewer.item_rows import build_prompt_previews

_TOKEN = re.compile(r"(?:\w+|\S)\s*|\s+")  # a word or a symbol, with the space after it
_MAX_COMPARED_TOKENS = 4000  # the comparison takes quadratic time


class Segment(NamedTuple):
    """A piece of a reply. It is changed if the other run's reply does not have it."""

    text: str
    is_changed: bool


class FlippedSide(NamedTuple):
    """One run's result on a flipped item. `is_linked` is false if the item has another id there."""

    answer: str | None
    score: float
    reply: list[Segment]
    judge_reply: str | None
    is_linked: bool


class FlippedItem(NamedTuple):
    """An item whose score changed. `sides` has the base run's side, then the new run's."""

    change: Change
    prompt_preview: str
    sides: list[FlippedSide]


class _StoredTexts(NamedTuple):
    """An item's texts in one run. `prompt` is None if the run has no item with that id."""

    prompt: Prompt | None = None
    reply: str = ""
    judge_reply: str | None = None


def get_direction(change: Change) -> str:
    """Return whether the new run is "better" or "worse" on the item."""
    base_score, new_score = change.score
    return "better" if new_score > base_score else "worse"


def read_flipped_items(
    changes: list[Change], base_run: RunFile, new_run: RunFile
) -> list[FlippedItem]:
    """Read the prompt and both runs' replies for each of `changes`."""
    text_pairs = [
        (_read_texts(base_run, change.id), _read_texts(new_run, change.id)) for change in changes
    ]
    previews = build_prompt_previews([new.prompt or base.prompt or "" for base, new in text_pairs])
    return [
        FlippedItem(change, preview, _build_sides(change, *text_pair))
        for change, preview, text_pair in zip(changes, previews, text_pairs, strict=True)
    ]


def _read_texts(run_file: RunFile, item_id: str) -> _StoredTexts:
    result = find_item_result(run_file, item_id)
    if result is None:
        return _StoredTexts()
    replies = read_item_replies(run_file, result.item_index, result.samples)
    return _StoredTexts(
        prompt=run_file.read_item(result.item_index).prompt,
        reply=get_reply_text(replies.model_call) or "",
        judge_reply=get_reply_text(replies.judge_call),
    )


def _build_sides(change: Change, base: _StoredTexts, new: _StoredTexts) -> list[FlippedSide]:
    replies = mark_differences(base.reply, new.reply)
    sides = zip(change.answer, change.score, replies, (base, new), strict=True)
    return [
        FlippedSide(answer, score, reply, texts.judge_reply, is_linked=texts.prompt is not None)
        for answer, score, reply, texts in sides
    ]


def mark_differences(base_text: str, new_text: str) -> tuple[list[Segment], list[Segment]]:
    """Split both texts into segments, by word. Texts that are too long stay unmarked."""
    base_tokens = _TOKEN.findall(base_text)
    new_tokens = _TOKEN.findall(new_text)
    if max(len(base_tokens), len(new_tokens)) > _MAX_COMPARED_TOKENS:
        return [Segment(base_text, False)], [Segment(new_text, False)]
    base_segments = []
    new_segments = []
    matcher = SequenceMatcher(None, base_tokens, new_tokens)
    for operation, base_start, base_end, new_start, new_end in matcher.get_opcodes():
        is_changed = operation != "equal"
        base_segments.append(Segment("".join(base_tokens[base_start:base_end]), is_changed))
        new_segments.append(Segment("".join(new_tokens[new_start:new_end]), is_changed))
    return base_segments, new_segments
