"""The accuracy that each number of samples up to n would have, and the recommended number."""

from collections.abc import Sequence
from itertools import batched, combinations

import numpy as np
from numpy.typing import NDArray

from harness.analysis.aggregation import NO_VOTE, RunAggregate, VoteSignature
from harness.results.usage import UsageTotals
from harness.results.votes import CurvePoint, Recommendation

_MAX_EXHAUSTIVE_N = 10  # above this, the subsets are drawn at random
_MAX_SIMULATED_VOTES = 15_000_000
_MIN_PERMUTATIONS = 4
_MAX_PERMUTATIONS = 2000
_MAX_ARRAY_SIZE = 2_000_000
_Z_ONE_SIDED = 1.6448536269514722

type _FloatArray = NDArray[np.float64]
type _IndexArray = NDArray[np.intp]


def compute_vote_curve(
    aggregate: RunAggregate, usage: UsageTotals, margin: float
) -> tuple[list[CurvePoint], Recommendation | None]:
    """Return the curve and, unless the answers are free text, the recommendation for `margin`."""
    n = aggregate.rule.n
    item_count = aggregate.finished_count
    if not aggregate.has_votes:
        # Free text is averaged, so its expected score is the same for every k.
        accuracies = np.full(n, aggregate.score_sum / item_count)
        return _build_curve(accuracies, aggregate, usage), None
    counts = aggregate.signature_counts
    signatures = sorted(counts, key=lambda signature: len(signature.answer_scores))
    weights = np.array([counts[signature] for signature in signatures]) / item_count
    scores = _compute_subset_scores(signatures, n)
    losses = scores[:, -1:] - scores
    sample_size = aggregate.scores.count_groups() or item_count
    recommendation = _select_sample_count(
        weights @ losses, weights @ losses**2, sample_size, margin
    )
    return _build_curve(weights @ scores, aggregate, usage), recommendation


def _build_curve(
    accuracies: _FloatArray, aggregate: RunAggregate, usage: UsageTotals
) -> list[CurvePoint]:
    n = aggregate.rule.n
    any_correct, all_correct = _compute_pass_rates(aggregate)
    return [
        CurvePoint(
            k=k,
            accuracy=accuracies[k - 1],
            pass_at_k=any_correct[k - 1],
            all_correct=all_correct[k - 1],
            tokens=None if usage.tokens.total is None else usage.tokens.total * k / n,
            cost_usd=None if usage.cost_usd is None else usage.cost_usd * k / n,
        )
        for k in range(1, n + 1)
    ]


def _compute_pass_rates(aggregate: RunAggregate) -> tuple[_FloatArray, _FloatArray]:
    """Return, for each k, the probabilities that any and that all of k samples are correct."""
    n = aggregate.rule.n
    drawn_counts = np.arange(n)

    def compute_all_from_subset(subset_size: int) -> _FloatArray:
        return np.cumprod(np.maximum(subset_size - drawn_counts, 0) / (n - drawn_counts))

    any_correct = np.zeros(n)
    all_correct = np.zeros(n)
    for correct_count, item_count in aggregate.items_by_correct_samples.items():
        any_correct += item_count * (1 - compute_all_from_subset(n - correct_count))
        all_correct += item_count * compute_all_from_subset(correct_count)
    return any_correct / aggregate.finished_count, all_correct / aggregate.finished_count


def _compute_subset_scores(signatures: Sequence[VoteSignature], n: int) -> _FloatArray:
    """Return each signature's mean score over the subsets of each size.

    `signatures` must be sorted by their number of answers. The subsets of size k are the first
    k samples of a set of permutations, each with a weight.
    """
    if n > _MAX_EXHAUSTIVE_N:
        permutations, weights = _draw_permutations(n, len(signatures))
    else:
        permutations, weights = _build_covering_permutations(n)
    elements_per_signature = len(permutations) * (len(signatures[-1].answer_scores) + 1)
    batch_size = max(_MAX_ARRAY_SIZE // elements_per_signature, 1)
    batches = batched(signatures, batch_size, strict=False)
    scores = np.concatenate([_simulate_votes(batch, permutations, weights) for batch in batches])
    scores[:, 0] = [_compute_mean_sample_score(signature) for signature in signatures]
    return scores


def _compute_mean_sample_score(signature: VoteSignature) -> float:
    indices, scores = signature
    return sum(scores[index] for index in indices if index != NO_VOTE) / len(indices)


def _draw_permutations(n: int, signature_count: int) -> tuple[_IndexArray, _FloatArray]:
    """Return seeded random permutations of the samples, with equal weights."""
    count = _MAX_SIMULATED_VOTES // (n * signature_count)
    count = min(max(count, _MIN_PERMUTATIONS), _MAX_PERMUTATIONS)
    permutations = np.random.default_rng(0).permuted(np.tile(np.arange(n), (count, 1)), axis=1)
    return permutations, np.full((count, n), 1 / count)


def _build_covering_permutations(n: int) -> tuple[_IndexArray, _FloatArray]:
    """Return permutations whose prefixes include every subset, weighted to count each once."""
    permutations = []
    is_new_prefix = []
    covered_subsets: set[frozenset[int]] = set()
    for size in range(1, n + 1):
        for subset in combinations(range(n), size):
            if frozenset(subset) in covered_subsets:
                continue
            remaining = [index for index in reversed(range(n)) if index not in subset]
            permutation = [*subset, *remaining]
            prefixes = [frozenset(permutation[:k]) for k in range(1, n + 1)]
            permutations.append(permutation)
            is_new_prefix.append([prefix not in covered_subsets for prefix in prefixes])
            covered_subsets.update(prefixes)
    return np.array(permutations), np.array(is_new_prefix) / np.sum(is_new_prefix, axis=0)


def _simulate_votes(
    signatures: Sequence[VoteSignature], permutations: _IndexArray, weights: _FloatArray
) -> _FloatArray:
    """Add the samples one at a time in all permutations, and record the leading answer's score."""
    n = permutations.shape[1]
    no_vote_column = len(signatures[-1].answer_scores)
    column_count = no_vote_column + 1
    answers = np.array([signature.answer_indices for signature in signatures])
    answers[answers == NO_VOTE] = no_vote_column
    answer_scores = np.array(
        [scores + (0.0,) * (column_count - len(scores)) for _, scores in signatures]
    )
    sample_scores = np.take_along_axis(answer_scores, answers, axis=1)

    shape = (len(signatures), len(permutations))
    row_offsets = np.arange(shape[0] * shape[1]).reshape(shape) * column_count
    # An answer's priority is its vote count times `vote_weight`, plus a tiebreaker of n minus its
    # lowest sample index. The answer with the highest priority leads.
    vote_weight = n + 1
    priorities = np.zeros(row_offsets.size * column_count, dtype=np.int32)
    leader_priorities = np.zeros(shape, dtype=np.int32)
    leader_scores = np.zeros(shape)
    mean_scores = np.empty((len(signatures), n))
    for step, sample_indices in enumerate(permutations.T):
        voted_answers = answers[:, sample_indices]
        offsets = row_offsets + voted_answers
        vote_counts, tiebreakers = np.divmod(priorities[offsets], vote_weight)
        new_tiebreakers = np.maximum(tiebreakers, n - sample_indices)
        new_priorities = (vote_counts + 1) * vote_weight + new_tiebreakers
        priorities[offsets] = new_priorities
        is_leader = (new_priorities > leader_priorities) & (voted_answers != no_vote_column)
        leader_priorities = np.where(is_leader, new_priorities, leader_priorities)
        leader_scores = np.where(is_leader, sample_scores[:, sample_indices], leader_scores)
        mean_scores[:, step] = leader_scores @ weights[:, step]
    return mean_scores


def _select_sample_count(
    losses: _FloatArray, mean_squared_losses: _FloatArray, sample_size: int, margin: float
) -> Recommendation:
    """Select k from the mean loss of each k against n, over `sample_size` independent items."""
    n = len(losses)
    # One added item with a squared loss of 1 keeps the variance positive if few items differ.
    padded_size = sample_size + 1
    padded_mean_squares = (mean_squared_losses * sample_size + 1) / padded_size
    variances = padded_mean_squares - (losses * sample_size / padded_size) ** 2
    half_widths = _Z_ONE_SIDED * np.sqrt(variances / padded_size)
    upper_bounds = (losses + half_widths)[:-1]
    lower_bounds = (losses - half_widths)[:-1]
    has_safe_k = bool(np.any(upper_bounds < margin))
    is_acceptable = upper_bounds < margin if has_safe_k else losses < margin
    index = int(np.argmax(is_acceptable))
    k = index + 1
    return Recommendation(
        k=k,
        confident=has_safe_k or bool(np.all(lower_bounds > margin)),
        loss=losses[index],
        loss_at_most=upper_bounds[index] if k < n else 0.0,
        saving=1 - k / n,
        margin=margin,
    )
