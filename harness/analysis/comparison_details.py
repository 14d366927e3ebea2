"""The parts of a comparison that need run files: the prompts' diff and the judged replies."""

from difflib import unified_diff

from harness.analysis.compared_run import ComparisonInput
from harness.analysis.replies import ItemReplies, get_reply_text, read_item_replies
from harness.item import Item
from harness.messages import to_messages
from harness.results.changes import Change
from harness.results.transcript import format_prompt
from harness.storage import queries
from harness.storage.run_file import RunFile


def read_item_by_id(run: RunFile, item_id: str) -> Item:
    """Return the item with `item_id`, which must exist."""
    return run.read_item(queries.read_item_index(run, item_id))


def compute_prompt_diff(base_run: RunFile, base_id: str, new_run: RunFile, new_id: str) -> str:
    """Return a unified diff of one item's messages in both runs, or "" if they are equal."""
    base_lines = _read_prompt_lines(base_run, base_id)
    new_lines = _read_prompt_lines(new_run, new_id)
    return "\n".join(unified_diff(base_lines, new_lines, "base", "new", lineterm=""))


def _read_prompt_lines(run: RunFile, item_id: str) -> list[str]:
    item = read_item_by_id(run, item_id)
    system = run.read_metadata("resolved")["system"] or item.system
    return format_prompt(to_messages(item.prompt, system)).split("\n")


def add_judged_replies(
    changes: list[tuple[str, Change]], base: ComparisonInput, new: ComparisonInput
) -> None:
    """Set the `replies` and `reasons` of each change, if either run has a judge."""
    if not any(side.run and side.run.read_metadata("resolved")["judge"] for side in (base, new)):
        return
    for base_id, change in changes:
        before = _read_replies(base, base_id)
        after = _read_replies(new, change.id)
        change.replies = (get_reply_text(before.model_call), get_reply_text(after.model_call))
        change.reasons = (get_reply_text(before.judge_call), get_reply_text(after.judge_call))


def _read_replies(side: ComparisonInput, item_id: str) -> ItemReplies:
    if side.run is None:
        return ItemReplies(None, None, None)
    item_index = queries.read_item_index(side.run, item_id)
    samples = side.run.read_samples(item_index)
    used_samples = [sample for sample in samples if sample.sample < side.settings["n"]]
    return read_item_replies(side.run, item_index, used_samples)
