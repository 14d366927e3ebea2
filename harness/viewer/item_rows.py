"""The rows of the item table."""

import re
from itertools import takewhile
from typing import NamedTuple

from harness.analysis.item_results import ItemResult, find_item_result
from harness.errors import truncate_text
from harness.messages import Prompt, get_message_text, to_messages
from harness.storage.run_file import RunFile
from harness.storage.viewer_queries import read_first_sample_reply
from harness.viewer.catalog import UnknownResourceError
from harness.viewer.item_status import ItemClassifier, ItemStatus, list_failed_scorers

_MAX_PREVIEW_LENGTH = 140
_PARTIAL_WORD = re.compile(r"\w{1,20}$")  # bounded, because some scripts have no spaces


class ItemTableRow(NamedTuple):
    """One item of the table.

    Attributes:
        result: The item's samples, answer and score.
        status: The item's status.
        failures: Its kinds of failure, and the named scorers that it failed.
        prompt_preview: An excerpt of its prompt.
        reply_preview: If it has no answer, the start of the reply in its first sample.
    """

    result: ItemResult
    status: ItemStatus
    failures: list[str]
    prompt_preview: str
    reply_preview: str


def read_item_result(run_file: RunFile, item_id: str) -> ItemResult:
    """Return the result of the item with `item_id`, or raise `UnknownResourceError`."""
    result = find_item_result(run_file, item_id)
    if result is None:
        raise UnknownResourceError(f"this run has no item {item_id!r}")
    return result


def read_table_rows(run_file: RunFile, item_indices: list[int]) -> list[ItemTableRow]:
    """Return a row for each of `item_indices`."""
    classifier = ItemClassifier(run_file)
    items = [run_file.read_item(item_index) for item_index in item_indices]
    previews = build_prompt_previews([item.prompt for item in items])
    rows = []
    for item, prompt_preview in zip(items, previews, strict=True):
        result = read_item_result(run_file, item.id)
        failures = [kind.replace("_", " ") for kind in classifier.list_failure_kinds(result)]
        failures += [f"fails {name}" for name in list_failed_scorers(run_file, result)]
        reply = None if result.answer else read_first_sample_reply(run_file, result.item_index)
        reply_preview = truncate_text(reply or "", _MAX_PREVIEW_LENGTH)
        status = classifier.get_status(result)
        rows.append(ItemTableRow(result, status, failures, prompt_preview, reply_preview))
    return rows


def build_prompt_previews(prompts: list[Prompt]) -> list[str]:
    """Return the start of each prompt's last message, without the words that all start with.

    Those words are usually the task's instructions, which would not tell the items apart.
    """
    texts = [get_message_text(to_messages(prompt or "")[-1]) for prompt in prompts]
    prefix = _PARTIAL_WORD.sub("", _find_common_prefix(texts)) if len(set(texts)) > 1 else ""
    ellipsis = "... " if prefix else ""
    return [truncate_text(ellipsis + text[len(prefix) :], _MAX_PREVIEW_LENGTH) for text in texts]


def _find_common_prefix(texts: list[str]) -> str:
    pairs = zip(min(texts), max(texts), strict=False)
    return "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
