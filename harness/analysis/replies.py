"""Selects the replies that stand for an item, in listings, exports and comparisons."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.backend import CallStatus
from harness.samples import Sample
from harness.settings import JUDGE_ROLE, MODEL_ROLE
from harness.storage.records import StoredCall
from harness.storage.run_file import RunFile
from harness.voting import resolve_vote

_REPLY_STATUSES = (CallStatus.OK, CallStatus.TRUNCATED, CallStatus.REFUSED)


class ItemReplies(NamedTuple):
    """One sample of an item, with the last replies of the model and of the judge."""

    sample: Sample | None
    model_call: StoredCall | None
    judge_call: StoredCall | None


def read_item_replies(run: RunFile, item_index: int, samples: Sequence[Sample]) -> ItemReplies:
    """Read the first sample that voted for the answer, or whose score is nearest the item's."""
    if not samples:
        return ItemReplies(None, None, None)
    answer, score = resolve_vote(samples)
    sample = min(samples, key=lambda sample: _compute_distance(sample, answer, score))
    last_calls = {
        call.role: call
        for call in run.read_calls(item_index)
        if call.sample == sample.sample and call.status in _REPLY_STATUSES
    }
    return ItemReplies(sample, last_calls.get(MODEL_ROLE), last_calls.get(JUDGE_ROLE))


def _compute_distance(sample: Sample, answer: str | None, score: float) -> tuple[bool, bool, float]:
    return sample.vote != answer, sample.score is None, abs((sample.score or 0.0) - score)


def get_reply_text(call: StoredCall | None) -> str | None:
    """Return the text of `call`, or None if there is no call."""
    return call.text if call else None
