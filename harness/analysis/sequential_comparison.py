"""The parts of a comparison that differ if an anytime-valid rule monitored one of its runs."""

from harness.analysis.comparison_options import ComparisonError, ComparisonOptions
from harness.analysis.differences import Differences, iter_imputed_pairs
from harness.analysis.distributions import ALPHA
from harness.analysis.pairing import PairedItems
from harness.analysis.statistics import Interval
from harness.results.comparison import Comparison


def complete_sequential_comparison(
    comparison: Comparison, paired: PairedItems, margin: float, options: ComparisonOptions
) -> None:
    """Set the verdict as `VerdictRule` reaches it: in the worst case for each missing score.

    Raises:
        ComparisonError: The gate would pass only because the items that can fail it are unused.
    """
    if comparison.unjudged:
        worst = Differences(iter_imputed_pairs(paired.counts, 1.0, 0.0), paired.max_unit_size).test
        best = Differences(iter_imputed_pairs(paired.counts, 0.0, 1.0), paired.max_unit_size).test
        comparison.interval = (worst.interval[0], best.interval[1])
        has_one_sign = worst.difference * best.difference > 0
        comparison.p_value = max(worst.p_value, best.p_value) if has_one_sign else 1.0
    comparison.verdict = _choose_verdict(comparison, margin)
    comparison.items_to_decide = None
    if paired.unused_count:  # the usage is that of different items
        comparison.tokens_difference = None
        comparison.cost_difference_usd = None
        _check_gate_is_decided(comparison, options)


def _choose_verdict(comparison: Comparison, margin: float) -> str:
    if comparison.p_value <= ALPHA:
        return "better" if comparison.difference > 0 else "worse"
    return "equivalent" if _is_within_margin(comparison.interval, margin) else "undecided"


def _is_within_margin(interval: Interval, margin: float) -> bool:
    lower, upper = interval
    return -margin <= lower and upper <= margin


def _check_gate_is_decided(comparison: Comparison, options: ComparisonOptions) -> None:
    gate = comparison.gate
    if gate is None or gate.failed or comparison.interval[0] >= -gate.margin:
        return
    if gate.margin or comparison.verdict != "equivalent":
        raise ComparisonError(
            f"a run stopped early, and its {comparison.items:,} items do not decide "
            f"--fail-if-worse {gate.margin:g}. `harness resume` adds the other items. To compare "
            "without a gate:",
            options._replace(fail_if_worse=None).format_command(),
        )
