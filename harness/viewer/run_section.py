"""Builds the template data of one run: its title, main metrics, conclusions and tables."""

from typing import NamedTuple

from harness.blocks import Block
from harness.rendering.formatting import (
    format_cost,
    format_count,
    format_duration,
    format_interval,
    format_proportion,
    format_quantity,
)
from harness.results.models import Summary
from harness.results.scorers import ScorerSummary
from harness.results.usage import Latency, ReusedUsage


class MetricCard(NamedTuple):
    """One metric in large type, with a note below it."""

    label: str
    value: str
    note: str


class RunSection(NamedTuple):
    """The values that the template reads for one run."""

    title: str
    name: str
    is_simulated: bool
    cards: list[MetricCard]
    conclusions: list[Block]
    details: list[Block]


def build_run_section(summary: Summary) -> RunSection:
    """Build the section of the run whose display name is `summary.variant`."""
    details = [*summary.describe_headline(), *summary.describe_details(full=True)]
    return RunSection(
        title=summary.format_title(),
        name=summary.variant,
        is_simulated=summary.simulated,
        cards=_build_cards(summary),
        conclusions=list(summary.describe_conclusions()),
        details=details,
    )


def _build_cards(summary: Summary) -> list[MetricCard]:
    if not summary.calls:
        return []
    if summary.accuracy is None:
        cards = [_build_progress_card(summary)]
    else:
        cards = [_build_accuracy_card(summary), _build_cost_card(summary)]
    cards.append(_build_calls_card(summary))
    # The type checks here and below are needed because a task's own figure may replace the field.
    if isinstance(summary.latency, Latency) and not summary.simulated:
        cards.append(_build_latency_card(summary.latency))
    if isinstance(summary.scorers, dict):
        for name, scorer in summary.scorers.items():
            if isinstance(scorer, ScorerSummary):
                cards.append(_build_scorer_card(name, scorer))
    return cards


def _build_progress_card(summary: Summary) -> MetricCard:
    finished_share = format_proportion(summary.items_done / summary.items)
    note = f"{summary.items_done:,} of {format_quantity(summary.items, 'item')} finished"
    if summary.items_done:
        note += f", {format_proportion(summary.correct / summary.items_done)} of them correct"
    return MetricCard("Progress", finished_share, note)


def _build_accuracy_card(summary: Summary) -> MetricCard:
    label = "Accuracy" if summary.complete else "Accuracy of the finished items"
    note = f"95% interval {format_interval(summary.interval)}"
    return MetricCard(label, format_proportion(summary.accuracy), note)


def _build_scorer_card(name: str, scorer: ScorerSummary) -> MetricCard:
    note = f"95% interval {format_interval(scorer.interval)}"
    if scorer.missing:
        note = f"no value for {format_quantity(scorer.missing, 'item')}"
    return MetricCard(f"Scorer {name}", format_proportion(scorer.mean), note)


def _build_calls_card(summary: Summary) -> MetricCard:
    note = f"for {format_quantity(summary.items_done, 'item')}"
    if isinstance(summary.reused, ReusedUsage) and summary.reused.calls:
        note += f"; {format_count(summary.reused.calls)} reused"
    if summary.cost_usd is not None:
        note += f"; {format_cost(summary.cost_usd)} in total"
    return MetricCard("Calls", format_count(summary.calls), note)


def _build_latency_card(latency: Latency) -> MetricCard:
    note = f"p95 {format_duration(latency.p95)}, p99 {format_duration(latency.p99)}"
    return MetricCard("Median latency", format_duration(latency.median), note)


def _build_cost_card(summary: Summary) -> MetricCard:
    if not summary.correct:
        return MetricCard("Cost per correct answer", "-", "no answer is correct")
    is_lower_bound = summary.calls_without_usage and summary.tokens_per_correct
    prefix = "at least " if is_lower_bound else ""
    tokens = prefix + format_count(summary.tokens_per_correct)
    if summary.cost_per_correct_usd is None:
        note = "the price is unknown" if summary.tokens.total else "no call reported tokens"
        return MetricCard("Tokens per correct answer", tokens, note)
    cost = prefix + format_cost(summary.cost_per_correct_usd)
    return MetricCard("Cost per correct answer", cost, f"tokens per correct answer: {tokens}")
