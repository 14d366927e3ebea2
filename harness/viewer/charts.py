"""Builds the report's charts of accuracy against the sample count and against cost."""

from harness.blocks import Chart
from harness.results.models import Summary

_MAX_POINTS_PER_SERIES = 200


def build_charts(summaries: list[Summary]) -> list[Chart]:
    """Build charts with one series per run that has an accuracy. Omit single-point charts."""
    runs = [run for run in summaries if run.accuracy is not None and run.tokens.total != 0]
    is_priced = all(run.cost_usd is not None for run in runs)
    series_by_sample_count = {}
    series_by_cost = {}
    for run in runs:
        series = _get_accuracy_series(run)
        series_by_sample_count[run.variant] = series
        total_cost = run.cost_usd if is_priced else run.tokens.total
        if total_cost:
            cost_per_sample = total_cost / run.n
            series_by_cost[run.variant] = [
                (cost_per_sample * sample_count, accuracy) for sample_count, accuracy in series
            ]
    charts = [
        Chart(title="Accuracy against samples", x="samples per item", lines=series_by_sample_count),
        Chart(
            title="Accuracy against cost",
            x="US dollars" if is_priced else "tokens",
            lines=series_by_cost,
        ),
    ]
    return [chart for chart in charts if sum(map(len, chart.lines.values())) > 1]


def _get_accuracy_series(run: Summary) -> list[tuple[float, float]]:
    """Return (samples per item, accuracy) points: the vote curve, or else the run's own result."""
    if not run.curve:
        return [(run.n, run.accuracy or 0.0)]
    stride = len(run.curve) // _MAX_POINTS_PER_SERIES + 1
    return [(point.k, point.accuracy) for point in run.curve[::stride]]
