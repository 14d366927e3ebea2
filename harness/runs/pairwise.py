"""The task behind `harness pairwise`: a judge compares two runs' replies, in both orders."""

import asyncio
from collections.abc import Iterable, Iterator
from typing import Any

from harness.analysis.item_matching import match_changed_items
from harness.analysis.item_results import iter_item_results
from harness.analysis.pairwise import PAIR_SCORES, PairResult, describe_pairwise_results
from harness.answers.reasoning import strip_reasoning
from harness.ask import Ask
from harness.backend import CallStatus
from harness.errors import InputError
from harness.item import Item
from harness.messages import Prompt, get_message_text, list_images, to_messages
from harness.scorers.judge import ask_judge
from harness.scorers.pairwise import build_pairwise_prompt, read_preference
from harness.settings import MODEL_ROLE
from harness.storage.contents import resolve_image_references
from harness.storage.items import find_item_row
from harness.storage.run_file import RunFile, open_reader
from harness.task import Findings, Outcome, Task
from harness.taskfile.conversations import flatten_conversation

# The verdict with the base reply first, and the verdict with the new reply first.
_CONSISTENT_RESULTS: dict[tuple[str, str], PairResult] = {
    ("B", "A"): PairResult.WIN,
    ("A", "B"): PairResult.LOSS,
    ("TIE", "TIE"): PairResult.TIE,
}


class PairwiseTask(Task):
    """Each item is a pair of replies. Its score is 1 if the new one wins, and 0.5 for a tie."""

    def __init__(self, base: str, new: str, rubric: str) -> None:
        if not rubric.strip():
            raise InputError("--rubric is empty. It must say what makes one reply better")
        self.judge = {}
        self.definition = {"rubric": rubric}
        self._base_path = base
        self._new_path = new
        self._rubric = rubric

    def items(self) -> Iterator[Item]:
        """Yield the items that both runs have, with the first sample's reply of each."""
        pair_count = 0
        with open_reader(self._base_path) as base, open_reader(self._new_path) as new:
            _check_run_is_finished(base)
            _check_run_is_finished(new)
            base_ids = match_changed_items(base, new) if base.path != new.path else {}
            for item_index, item_id, _, _, _ in new.iter_items_with_samples(below=0):
                base_id = base_ids.get(item_id, item_id)
                base_row = None if base_id is None else find_item_row(base, base_id)
                if base_row is None:
                    continue
                base_item = base_row.to_item()
                fields = {
                    "base_reply": _read_first_reply(base, base_row.item_index),
                    "new_reply": _read_first_reply(new, item_index),
                }
                question = _read_question(base, base_item)
                new_item = new.read_item(item_index)
                pair_count += 1
                yield Item(item_id, question, new_item.gold, fields, new_item.group)
        if not pair_count:
            raise InputError(f"{self._base_path} and {self._new_path} have no item in common")

    async def sample(self, item: Item, ask: Ask) -> Outcome:
        """Ask the judge in both orders. If the two verdicts disagree, the pair is a tie."""
        replies = (item.fields["base_reply"], item.fields["new_reply"])
        question = get_message_text(to_messages(item.prompt)[-1])
        prompts = [
            build_pairwise_prompt(question, item.gold, first, second, self._rubric)
            for first, second in (replies, replies[::-1])
        ]
        verdicts = await asyncio.gather(*(ask_judge(ask, prompt, item) for prompt in prompts))
        first_verdict, second_verdict = map(read_preference, verdicts)
        if first_verdict is None or second_verdict is None:
            return Outcome()
        result = _CONSISTENT_RESULTS.get((first_verdict, second_verdict), PairResult.INCONSISTENT)
        return Outcome(result.value, PAIR_SCORES[result])

    def findings(self, records: Iterable[dict[str, Any]] = ()) -> Findings | None:
        """Count the new run's wins, ties and losses, and test them."""
        return describe_pairwise_results(records)


def _check_run_is_finished(run: RunFile) -> None:
    if not all(result.is_finished for result in iter_item_results(run)):
        raise InputError(
            f"{run.path} is incomplete or stopped early, so some items have no reply. To take "
            f"them:\n{run.resume_command}"
        )


def _read_question(run: RunFile, item: Item) -> Prompt:
    """Return the item's conversation as one text, or as one message if it has images."""
    (message,) = to_messages(flatten_conversation(item).prompt)
    if list_images([message]):
        return resolve_image_references([message], run.connection)
    return get_message_text(message)


def _read_first_reply(run: RunFile, item_index: int) -> str:
    """Return the model's last reply in the item's first answered sample, or "" if it has none."""
    replies = {
        call.sample: call.text or ""
        for call in run.read_calls(item_index)
        if call.role == MODEL_ROLE and call.status in (CallStatus.OK, CallStatus.TRUNCATED)
    }
    return strip_reasoning(next(iter(replies.values()), "")).strip()
