"""One pass over a run's items, which collects the counts that the summary needs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

from harness.analysis.clusters import ClusteredScores, ScoreTotal
from harness.analysis.item_results import (
    MIN_VOTES_TO_CLASSIFY,
    FailureKind,
    ItemResult,
    classify_failure,
    has_consensus,
    is_split_vote,
    iter_item_results,
)
from harness.analysis.named_scores import ScorerAggregate
from harness.analysis.sequential_state import read_used_item_indices
from harness.storage.queries import count_distinct_first_samples, load_stop_rule
from harness.storage.run_file import RunFile
from harness.voting import count_votes, resolve_vote

NO_VOTE = -1
_MAX_WRONG_CONSENSUS_ITEMS = 200
_MAX_PATTERN_SEARCH_ITEMS = 20_000


class VoteSignature(NamedTuple):
    """An item's votes without their text, so that items with equal votes are computed once.

    Attributes:
        answer_indices: Each sample's answer, indexed in order of first vote, or `NO_VOTE`.
        answer_scores: The score of each answer.
    """

    answer_indices: tuple[int, ...]
    answer_scores: tuple[float, ...]


class RunAggregate:
    """The counts of the items that a run uses.

    All except `item_count` and `scorers` are over the finished items.
    """

    def __init__(self, run: RunFile, sample_limit: int | None) -> None:
        self.rule = load_stop_rule(run, sample_limit)
        used_indices = read_used_item_indices(run)
        self.item_count = len(used_indices) if used_indices else run.count_items()
        self.unused_sample_count = 0
        self.finished_count = 0
        self.score_sum = 0.0
        self.scores = ClusteredScores()
        self.scores_by_field_value: dict[tuple[str, str], ClusteredScores] = defaultdict(
            ClusteredScores
        )
        self.gold_answer_counts: Counter[tuple[str, str | None]] = Counter()
        self.scorers = ScorerAggregate(run, self.rule.n)
        self.has_votes = False
        self.consensus_count = 0
        self.wrong_consensus_count = 0
        self.wrong_consensus_results: list[ItemResult] = []
        self.split_vote_count = 0

        # Early stopping would bias these, so they need n samples of every item.
        self.has_vote_statistics = self.rule.n > 1 and self.rule.stop == "never"
        self.signature_counts: Counter[VoteSignature] = Counter()
        self.items_by_correct_samples: Counter[int] = Counter()
        self.scores_by_winning_votes: dict[int, ScoreTotal] = defaultdict(ScoreTotal)
        self.failure_counts: Counter[str] = Counter()
        self.is_systematic_by_item: dict[int, bool] = {}  # the items of the pattern search
        self._search_stride = self.item_count // _MAX_PATTERN_SEARCH_ITEMS + 1

        self._add_items(run, used_indices)

    @property
    def missing_count(self) -> int:
        return self.item_count - self.finished_count

    def _add_items(self, run: RunFile, used_indices: set[int] | None) -> None:
        task = run.read_metadata("task")
        has_labels = bool(task["labels"])
        slice_fields = task["by"]
        result_counts: Iterable[tuple[ItemResult, int]]
        if self.rule.n == 1 and not (used_indices or self.scorers.names):
            result_counts = _count_distinct_results(run, slice_fields, has_labels)
        else:
            result_counts = zip(iter_item_results(run, self.rule.n), repeat(1))
        for result, item_count in result_counts:
            if used_indices and result.item_index not in used_indices:
                self.unused_sample_count += len(result.samples)
                continue
            if self.scorers.names:
                self.scorers.add_item(result)
            if not result.is_finished:
                continue
            self._add_result(result, item_count)
            if has_labels:
                self.gold_answer_counts[result.gold, result.answer] += item_count
            if slice_fields:
                self._add_to_slices(result, item_count, slice_fields, run)

    def _add_result(self, result: ItemResult, item_count: int) -> None:
        self.finished_count += item_count
        self.score_sum += result.score * item_count
        self.scores.add_items(result.score, result.group, item_count)
        vote_counts = count_votes(result.samples)
        if vote_counts:
            self.has_votes = True
            if len(vote_counts) == 1 or has_consensus(vote_counts):
                self._add_consensus(result, item_count)
            elif result.score < 1:
                self.split_vote_count += is_split_vote(result, vote_counts)
        if self.has_vote_statistics:
            self._add_vote_statistics(result, vote_counts)

    def _add_consensus(self, result: ItemResult, item_count: int) -> None:
        self.consensus_count += item_count
        if result.score < 1:
            self.wrong_consensus_count += item_count
            if len(self.wrong_consensus_results) < _MAX_WRONG_CONSENSUS_ITEMS:
                self.wrong_consensus_results.append(result)

    def _add_vote_statistics(self, result: ItemResult, vote_counts: dict[str, int]) -> None:
        self.signature_counts[_build_signature(result, vote_counts)] += 1
        correct_sample_count = [sample.score for sample in result.samples].count(1)
        self.items_by_correct_samples[correct_sample_count] += 1
        winning_votes = max(vote_counts.values(), default=0)
        self.scores_by_winning_votes[winning_votes].add_score(result.score)
        failure_kind = classify_failure(result, vote_counts)
        if failure_kind:
            self.failure_counts[failure_kind] += 1
        if self._is_searched(result) and sum(vote_counts.values()) >= MIN_VOTES_TO_CLASSIFY:
            self.is_systematic_by_item[result.item_index] = failure_kind is FailureKind.SYSTEMATIC

    def _is_searched(self, result: ItemResult) -> bool:
        """Return whether the pattern search includes this item."""
        # Only the first item of a group: correlated items would make a chance pattern significant.
        if result.group is not None and self.scores.groups[result.group].item_count > 1:
            return False
        # Hashing a tuple scrambles the index, so the subsample ignores periodic row orders.
        return hash((result.item_index, 0)) % self._search_stride == 0

    def _add_to_slices(
        self, result: ItemResult, item_count: int, field_names: list[str], run: RunFile
    ) -> None:
        fields = run.read_fields(result.item_index)
        for name in field_names:
            scores = self.scores_by_field_value[name, str(fields.get(name, ""))]
            scores.add_items(result.score, result.group, item_count)


def _count_distinct_results(
    run: RunFile, field_names: list[str], has_labels: bool
) -> Iterator[tuple[ItemResult, int]]:
    """Yield one result for all finished items that a summary at n = 1 does not distinguish."""
    rows = count_distinct_first_samples(run, field_names, by_answer=has_labels)
    for header, sample, item_count in rows:
        yield ItemResult(*header, [sample], True, *resolve_vote([sample])), item_count


def _build_signature(result: ItemResult, vote_counts: dict[str, int]) -> VoteSignature:
    indices: dict[str | None, int] = {vote: index for index, vote in enumerate(vote_counts)}
    # In reverse order, so that each answer gets the score of its first vote.
    scores = {sample.vote: sample.score or 0.0 for sample in reversed(result.samples)}
    answer_indices = [indices.get(sample.vote, NO_VOTE) for sample in result.samples]
    answer_scores = [scores[vote] for vote in vote_counts]
    return VoteSignature(tuple(answer_indices), tuple(answer_scores))
