"""The parts of a summary that need several samples of every item."""

from collections import defaultdict

from harness.analysis.aggregation import RunAggregate
from harness.analysis.clusters import ScoreTotal
from harness.analysis.item_results import MIN_VOTES_TO_CLASSIFY, ItemResult
from harness.analysis.patterns import find_pattern
from harness.analysis.usage import read_usage_totals
from harness.analysis.vote_curve import compute_vote_curve
from harness.results.summary import Summary
from harness.results.usage import UsageTotals
from harness.results.votes import Agreement, Failures, WrongConsensus
from harness.storage.run_file import RunFile
from harness.voting import count_votes

_MAX_AGREEMENT_LEVELS = 10
_MAX_FIELD_LENGTH = 200


def add_vote_analysis(
    summary: Summary, run: RunFile, aggregate: RunAggregate, margin: float
) -> None:
    """Set the curve, recommendation, failures and agreement of `summary`."""
    summary.curve, summary.recommendation = compute_vote_curve(aggregate, summary, margin)
    if run.read_metadata("resolved")["choices_per_request"] > 1:
        _adjust_for_shared_prompts(summary, read_usage_totals(run, 1))
    if summary.n < MIN_VOTES_TO_CLASSIFY or not aggregate.has_votes:
        return
    summary.wrong_consensus_items = [
        _build_wrong_consensus(run, result) for result in aggregate.wrong_consensus_results
    ]
    summary.failures = Failures.model_validate(aggregate.failure_counts)
    if summary.failures.systematic:
        summary.failures.pattern = find_pattern(
            (run.read_fields(item_index), is_systematic)
            for item_index, is_systematic in aggregate.is_systematic_by_item.items()
        )
    summary.agreement = _compute_agreement(aggregate)


def _build_wrong_consensus(run: RunFile, result: ItemResult) -> WrongConsensus:
    vote_counts = count_votes(result.samples)
    fields = run.read_fields(result.item_index)
    short_fields = {
        name: value for name, value in fields.items() if len(str(value)) <= _MAX_FIELD_LENGTH
    }
    return WrongConsensus(
        id=result.id,
        answer=result.answer,
        gold=result.gold,
        votes=max(vote_counts.values()),
        of=sum(vote_counts.values()),
        fields=short_fields,
    )


def _compute_agreement(aggregate: RunAggregate) -> list[Agreement]:
    """Bin the items by the winning answer's share of the n samples, from unanimous downwards."""
    n = aggregate.rule.n
    level_count = min(n, _MAX_AGREEMENT_LEVELS)
    totals_by_level: dict[int, ScoreTotal] = defaultdict(ScoreTotal)
    for winning_votes, total in aggregate.scores_by_winning_votes.items():
        level = winning_votes * level_count // n
        totals_by_level[level].add_score(total.score, total.item_count)
    agreement = []
    cumulative_total = ScoreTotal()
    for level in sorted(totals_by_level, reverse=True):
        total = totals_by_level[level]
        cumulative_total.add_score(total.score, total.item_count)
        agreement.append(
            Agreement(
                share=level / level_count,
                items=total.item_count,
                accuracy=total.score / total.item_count,
                coverage=cumulative_total.item_count / aggregate.finished_count,
                covered_accuracy=cumulative_total.score / cumulative_total.item_count,
            )
        )
    return agreement


def _adjust_for_shared_prompts(summary: Summary, first_sample: UsageTotals) -> None:
    """The first sample pays for a shared prompt, so usage grows from there and not from 0."""

    def interpolate(first: float | None, total: float | None, k: int) -> float | None:
        if first is None or total is None:
            return None
        return first + (total - first) * (k - 1) / (summary.n - 1)

    for point in summary.curve:
        point.tokens = interpolate(first_sample.tokens.total, summary.tokens.total, point.k)
        point.cost_usd = interpolate(first_sample.cost_usd, summary.cost_usd, point.k)
    if summary.recommendation:
        point = summary.curve[summary.recommendation.k - 1]
        if point.cost_usd and summary.cost_usd:
            summary.recommendation.saving = 1 - point.cost_usd / summary.cost_usd
        elif point.tokens and summary.tokens.total:
            summary.recommendation.saving = 1 - point.tokens / summary.tokens.total
