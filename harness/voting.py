"""The majority vote, and the rules that decide when an item has enough samples.

No function here reads a gold answer. Every `samples` argument is sorted by sample index.
"""

from collections.abc import Iterable, Sequence
from math import ceil, log
from typing import NamedTuple

from harness.samples import MISSING_STATUSES, Sample

# The constants of the adaptive rule, in votes (docs/voting.md).
_CONTESTED_EXTRA_LEAD = 1.25
_LEAD_DISCOUNT_PER_SAMPLE = 0.08


def count_votes(samples: Iterable[Sample]) -> dict[str, int]:
    """Count each answer's votes. The keys are in order of first vote, which breaks ties."""
    vote_counts: dict[str, int] = {}
    for sample in samples:
        vote = sample.vote
        if vote is not None:
            vote_counts[vote] = vote_counts.get(vote, 0) + 1
    return vote_counts


def resolve_vote(samples: Sequence[Sample]) -> tuple[str | None, float]:
    """Return the winning answer and its score; for free text, None and the mean score."""
    if len(samples) == 1:
        return samples[0].vote, samples[0].score or 0.0
    if vote_counts := count_votes(samples):
        winner = max(vote_counts, key=vote_counts.__getitem__)
        return winner, next(sample.score or 0.0 for sample in samples if sample.vote == winner)
    scores = [sample.score for sample in samples if sample.score is not None]
    return None, sum(scores) / len(scores) if scores else 0.0


class StopRule(NamedTuple):
    """Decides which samples an item still needs.

    Attributes:
        stop: "never", "decided" or "adaptive".
        n: The maximum number of samples per item.
        confidence: The confidence of the adaptive rule.
        is_settled: Whether another version's adaptive rule already finished the stored items.
    """

    stop: str
    n: int
    confidence: float
    is_settled: bool = False

    def is_finished(self, samples: Sequence[Sample]) -> bool:
        """Return whether an item with these stored `samples` has its final score."""
        if len(samples) == self.n or (self.is_settled and samples):
            for sample in samples:
                if sample.status in MISSING_STATUSES:
                    break
            else:
                return samples[-1].sample == len(samples) - 1
        return not self.find_needed_samples(samples)

    def find_needed_samples(self, samples: Sequence[Sample]) -> list[int]:
        """Return the indices of the samples that are needed regardless of how they vote.

        A sample whose status is in `MISSING_STATUSES` counts as absent.
        """
        present = {sample.sample for sample in samples if sample.status not in MISSING_STATUSES}
        if len(present) == self.n:
            return []
        needed_count = self.n
        if self.stop != "never":
            prefix_length = next(index for index in range(self.n + 1) if index not in present)
            additional_count = self._count_additional_samples(samples[:prefix_length])
            needed_count = min(prefix_length + additional_count, self.n)
        return [index for index in range(needed_count) if index not in present]

    def _count_additional_samples(self, samples: Sequence[Sample]) -> int:
        """Return how many more samples it takes to stop if all of them vote for the leader."""
        vote_counts = list(count_votes(samples).values())
        remaining_count = self.n - len(samples)
        if not vote_counts and any(sample.score is not None for sample in samples):
            return remaining_count  # free text is averaged, so every sample counts
        until_decided = _count_samples_until_decided(vote_counts, remaining_count)
        if self.stop == "decided":
            return until_decided
        until_confident = _count_samples_until_confident(vote_counts, len(samples), self.confidence)
        return min(until_decided, until_confident)


def _count_samples_until_decided(vote_counts: list[int], remaining_count: int) -> int:
    """Return how many more votes the leader needs until no other answer can win."""
    if not vote_counts:
        return ceil(remaining_count / 2)
    leader_votes = max(vote_counts)
    leader_index = vote_counts.index(leader_votes)
    # An answer that was given before the leader's wins a tie, which is worth one vote.
    earlier_rivals = [count + 1 for count in vote_counts[:leader_index]]
    later_rivals = vote_counts[leader_index + 1 :]
    lead = leader_votes - max([0, *earlier_rivals, *later_rivals])
    return max(ceil((remaining_count - lead) / 2), 0)


def _count_samples_until_confident(
    vote_counts: list[int], sample_count: int, confidence: float
) -> int:
    """Return how many more votes the leader needs until the adaptive rule stops."""
    log_odds = log(confidence / (1 - confidence))
    leader_votes, runner_up_votes, *_ = sorted([*vote_counts, 0, 0], reverse=True)
    lead = leader_votes - runner_up_votes
    required_lead = log_odds + _CONTESTED_EXTRA_LEAD - _LEAD_DISCOUNT_PER_SAMPLE * sample_count
    additional_count = ceil((required_lead - lead) / (1 + _LEAD_DISCOUNT_PER_SAMPLE))
    if not runner_up_votes:
        additional_count = min(additional_count, ceil(log_odds) - lead)
    return max(additional_count, 0 if vote_counts else 1)
