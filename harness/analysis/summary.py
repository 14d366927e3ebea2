"""Builds the summary of a run from its run file."""

from collections import Counter
from typing import NamedTuple

from harness.analysis import statistics
from harness.analysis.aggregation import RunAggregate
from harness.analysis.classification import compute_classification
from harness.analysis.export import ItemRecords
from harness.analysis.missing_data import (
    format_max_missing_flag,
    get_max_missing,
    is_within_max_missing,
)
from harness.analysis.sequential_state import compute_run_interval, read_sequential_state
from harness.analysis.usage import (
    read_agent_summary,
    read_latencies,
    read_usage_totals,
    read_usage_with_reused,
)
from harness.errors import InputError
from harness.rendering.formatting import format_quantity
from harness.results.breakdowns import Slice
from harness.results.comparison import Comparison
from harness.results.summary import MissingItems, SampleCounts, Summary
from harness.samples import SampleStatus
from harness.settings import DEFAULT_MARGIN
from harness.storage import queries
from harness.storage.run_file import RunFile

_MAX_ITEMS_CHECKED_FOR_VARIETY = 200
_MAX_COUNTED_REASONS = 1000
_MAX_REPORTED_REASONS = 5
_NO_VERDICT_REASON = "the judge gave no readable verdict"


class _SampleStatistics(NamedTuple):
    total_count: int
    status_counts: SampleCounts
    reason_counts: dict[str, int]
    first_reasons: dict[str, str]  # by status


def summarize_run(
    run: RunFile, sample_limit: int | None = None, margin: float = DEFAULT_MARGIN
) -> Summary:
    """Summarize a run.

    Args:
        run: The open run file.
        sample_limit: The number of samples per item to use, or None for all.
        margin: The loss of accuracy that the recommended number of samples may cause.

    Raises:
        InputError: `margin` or `sample_limit` is out of range.
    """
    if not 0 < margin < 1:
        raise InputError(
            f"--margin must be a share between 0 and 1 (0.01 is 1 point), not {margin}"
        )
    aggregate = RunAggregate(run, sample_limit)
    max_missing = get_max_missing(run)
    has_accuracy = is_within_max_missing(aggregate.missing_count, aggregate.item_count, max_missing)
    summary = _build_summary(run, aggregate, has_accuracy)
    summary.set_item_records(ItemRecords(run.path.absolute(), sample_limit))
    _add_sequential_results(summary, run)
    if has_accuracy:
        _add_accuracy(summary, run, aggregate)
        if aggregate.has_vote_statistics:
            from harness.analysis.vote_analysis import add_vote_analysis  # imports NumPy

            add_vote_analysis(summary, run, aggregate, margin)
    findings = run.read_metadata("findings")
    return summary.merge_figures(findings["figures"]) if findings else summary


def _build_summary(run: RunFile, aggregate: RunAggregate, has_accuracy: bool) -> Summary:
    """Build the part of the summary that does not depend on the accuracy."""
    settings = run.read_metadata("resolved")
    backend = run.read_metadata("backend") or {}
    findings = run.read_metadata("findings") or {}
    n = aggregate.rule.n
    samples = _read_sample_statistics(run, n)
    is_complete = not aggregate.missing_count
    has_all_samples = aggregate.rule.stop == "never"
    score_sum = aggregate.score_sum
    used_sample_count = samples.total_count - aggregate.unused_sample_count
    usage, reused = read_usage_with_reused(run, n)
    latency, first_token_latency = read_latencies(run, n, usage.calls)
    return Summary(
        **dict(usage),
        run=str(run.path),
        name=settings.get("name"),
        task=run.read_metadata("task")["name"],
        backend=backend.get("name"),
        model=settings["model"],
        simulated=backend.get("simulated", False),
        n=n,
        seed=settings["seed"],
        stop=aggregate.rule.stop,
        complete=is_complete,
        stopped=None if is_complete else _format_stop_cause(run, aggregate, samples, has_accuracy),
        stop_flag=None if is_complete else run.read_metadata("stop_flag"),
        resume=None if is_complete else run.resume_command,
        items=run.count_items(),
        items_done=aggregate.finished_count,
        missing=None if is_complete else _compute_missing_items(aggregate),
        groups=aggregate.scores.count_groups(),
        correct=int(score_sum) if score_sum.is_integer() else score_sum,
        accuracy=None,
        interval=None,
        consensus=aggregate.consensus_count if has_all_samples else None,
        wrong_consensus=aggregate.wrong_consensus_count if has_all_samples else None,
        samples=samples.status_counts,
        samples_saved=aggregate.item_count * n - used_sample_count if is_complete else 0,
        reasons=samples.reason_counts,
        tokens_per_correct=None,
        cost_per_correct_usd=None,
        judge=read_usage_totals(run, n, "judge") if settings["judge"] else None,
        reused=reused,
        latency=latency,
        time_to_first_token=first_token_latency,
        agent=read_agent_summary(run, n, samples.status_counts.step_limit),
        scorers=aggregate.scorers.build_summaries(get_max_missing(run)),
        warnings=_collect_warnings(run, aggregate, settings["temperature"]),
        findings=findings.get("blocks", []),
    )


def _add_sequential_results(summary: Summary, run: RunFile) -> None:
    """Set the early stop, and the comparison that `--against` stored."""
    if state := read_sequential_state(run):
        summary.early_stop = state.build_early_stop()
    comparison = run.read_metadata("comparison")
    if comparison and summary.n == run.read_metadata("resolved")["n"]:
        summary.comparison = Comparison.model_validate(comparison)


def _add_accuracy(summary: Summary, run: RunFile, aggregate: RunAggregate) -> None:
    """Set the figures of the finished items."""
    summary.accuracy = aggregate.score_sum / aggregate.finished_count
    summary.interval = compute_run_interval(run, aggregate.scores.build_clusters())
    if aggregate.score_sum and summary.tokens.total is not None:
        summary.tokens_per_correct = summary.tokens.total / aggregate.score_sum
    if aggregate.score_sum and summary.cost_usd is not None:
        summary.cost_per_correct_usd = summary.cost_usd / aggregate.score_sum
    labels = run.read_metadata("task")["labels"]
    summary.classification = compute_classification(labels, aggregate.gold_answer_counts)
    summary.by = _compute_slices(run, aggregate)


def _compute_missing_items(aggregate: RunAggregate) -> MissingItems:
    return MissingItems(
        items=aggregate.missing_count,
        share=aggregate.missing_count / aggregate.item_count,
        worst_accuracy=aggregate.score_sum / aggregate.item_count,
        best_accuracy=(aggregate.score_sum + aggregate.missing_count) / aggregate.item_count,
    )


def _format_stop_cause(
    run: RunFile, aggregate: RunAggregate, samples: _SampleStatistics, has_accuracy: bool
) -> str:
    """Say why the run is incomplete."""
    if stored_message := run.read_metadata("stopped"):
        return str(stored_message)
    causes = []
    if failed_count := samples.status_counts.failed:
        failed_samples = format_quantity(failed_count, "sample")
        reason = samples.first_reasons.get(SampleStatus.FAILED, "no reason was stored")
        causes.append(f"{failed_samples} failed after all retries ({reason})")
    if unjudged_count := samples.status_counts.unjudged:
        unjudged_samples = format_quantity(unjudged_count, "sample")
        reason = samples.first_reasons.get(SampleStatus.UNJUDGED, _NO_VERDICT_REASON)
        causes.append(f"{unjudged_samples} could not be scored ({reason})")
    if not causes:
        return "the run is still in progress, was killed, or lacks some samples"
    message = "; ".join(causes)
    if not has_accuracy:
        flag = format_max_missing_flag(aggregate.missing_count, aggregate.item_count)
        message += f". If that persists, resume with {flag} to evaluate the finished items"
    return message


def _read_sample_statistics(run: RunFile, sample_limit: int) -> _SampleStatistics:
    status_counts: Counter[str] = Counter()
    reason_counts: Counter[str] = Counter()
    first_reasons: dict[str, str] = {}
    for status, reason, sample_count in queries.count_samples_without_vote(run, sample_limit):
        status_counts[status] += sample_count
        if not reason:
            continue
        if reason in reason_counts or len(reason_counts) < _MAX_COUNTED_REASONS:
            reason_counts[reason] += sample_count
        first_reasons.setdefault(status, reason)
    total_count = queries.count_samples(run, sample_limit)
    return _SampleStatistics(
        total_count=total_count,
        status_counts=SampleCounts(voted=total_count - status_counts.total(), **status_counts),
        reason_counts=dict(reason_counts.most_common(_MAX_REPORTED_REASONS)),
        first_reasons=first_reasons,
    )


def _compute_slices(run: RunFile, aggregate: RunAggregate) -> dict[str, list[Slice]]:
    slices_by_field: dict[str, list[Slice]] = {}
    for (field_name, value), scores in sorted(aggregate.scores_by_field_value.items()):
        clusters = scores.build_clusters()
        item_slice = Slice(
            value=value,
            items=statistics.count_items(clusters),
            accuracy=statistics.compute_mean(clusters),
            interval=compute_run_interval(run, clusters),
        )
        slices_by_field.setdefault(field_name, []).append(item_slice)
    return slices_by_field


def _collect_warnings(
    run: RunFile, aggregate: RunAggregate, temperature: float | None
) -> list[str]:
    warnings = [*(run.read_metadata("warnings") or []), *queries.read_request_adjustments(run)]
    if aggregate.split_vote_count:
        warnings.append(
            f"on {format_quantity(aggregate.split_vote_count, 'item')}, the correct votes were "
            "split between several accepted gold answers and a wrong answer won, so voting "
            "understates the accuracy. Ask for one form of the answer, or use -n 1"
        )
    if aggregate.rule.n == 1:
        return warnings
    if temperature == 0:
        warnings.append("samples at temperature 0 hardly differ, so n above 1 wastes money")
    elif _has_identical_replies(run, aggregate.rule.n):
        ignores_temperature = "log_likelihoods" in queries.read_reply_detail_names(run)
        advice = "Use -n 1" if ignores_temperature else "Raise --temperature, or use -n 1"
        warnings.append(
            f"the replies to each item were identical, so n above 1 wasted money. {advice}"
        )
    return warnings


def _has_identical_replies(run: RunFile, sample_limit: int) -> bool:
    variety = queries.read_reply_variety(run, sample_limit, _MAX_ITEMS_CHECKED_FOR_VARIETY)
    return variety.repeated_item_count > 0 and variety.varied_item_count == 0
