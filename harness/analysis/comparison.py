"""The paired comparison of two runs on the same items, and the gate of `--fail-if-worse`."""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from math import ceil, floor, log10
from pathlib import Path
from typing import Any

from harness.analysis import statistics
from harness.analysis.compared_run import ComparisonInput, open_comparison_input, read_totals
from harness.analysis.comparison_details import (
    add_judged_replies,
    compute_prompt_diff,
    read_item_by_id,
)
from harness.analysis.comparison_options import ComparisonError, ComparisonOptions
from harness.analysis.differences import (
    Differences,
    count_missing_pairs,
    iter_finished_pairs,
    iter_imputed_pairs,
    iter_neutral_pairs,
)
from harness.analysis.distributions import Z_CRITICAL
from harness.analysis.missing_data import compute_required_max_missing, is_within_max_missing
from harness.analysis.pairing import PairCounts, PairedItems, match_items
from harness.analysis.sequential_comparison import complete_sequential_comparison
from harness.errors import InputError
from harness.results.comparison import (
    FIRST_PROMPT_SETTING,
    MIN_DIFFERENCE_OF_INTEREST,
    Comparison,
    Gate,
    MissingPairs,
)
from harness.results.scorers import ScorerComparison

_EXAMPLE_MARGIN = 0.02
_Z_POWER = 0.8416  # the normal quantile for a power of 80%


def compare_runs(
    base: str | Path,
    new: str | Path,
    fail_if_worse: float | None = None,
    max_missing: float = 0.0,
    scorer: str | None = None,
) -> Comparison:
    """Compare two runs, `RUN@K`s, `RUN@CELL`s or exports.

    Args:
        base: The reference to the base run.
        new: The reference to the new run.
        fail_if_worse: The margin of the gate, or None for no gate.
        max_missing: The largest share of items that may be unfinished in either run.
        scorer: The named scorer to compare in place of the primary score.

    Raises:
        InputError: The runs have no items in common, or too many that are unfinished. The last
            line of the message is a command to run next.
    """
    options = ComparisonOptions(str(base), str(new), fail_if_worse, max_missing, scorer)
    _check_options(options)
    try:
        with (
            open_comparison_input(base, scorer) as base_input,
            open_comparison_input(new, scorer) as new_input,
        ):
            return _build_comparison(base_input, new_input, options)
    except ComparisonError:
        raise
    except InputError as error:
        raise ComparisonError(f"{error}. To list the runs:", "harness list") from error


def _check_options(options: ComparisonOptions) -> None:
    margin = options.fail_if_worse
    if margin is not None and not 0 <= margin < 1:
        raise ComparisonError(
            f"--fail-if-worse must be a share from 0 to 1, not {margin}. For 2 points:",
            options._replace(fail_if_worse=_EXAMPLE_MARGIN).format_command(),
        )
    if not 0 <= options.max_missing <= 1:
        raise ComparisonError(
            f"--max-missing must be a share from 0 to 1, not {options.max_missing}. Without it:",
            options._replace(max_missing=0).format_command(),
        )


def _build_comparison(
    base: ComparisonInput, new: ComparisonInput, options: ComparisonOptions
) -> Comparison:
    # SQLite sums the calls without holding the GIL, so a second core can do that meanwhile.
    with ThreadPoolExecutor(max_workers=1) as executor:
        pending_totals = executor.map(read_totals, (base, new))
        paired = match_items(base, new)
    base_totals, new_totals = pending_totals
    _check_pairs(paired, base, new, options)
    required_counts = _select_required_items(paired, options)
    finished = Differences(iter_finished_pairs(paired.counts), paired.max_unit_size)
    base_totals.accuracy = finished.base_score_sum / finished.item_count
    new_totals.accuracy = finished.new_score_sum / finished.item_count
    prompt_diff = _compare_prompts(paired, base, new)
    add_judged_replies(paired.changes, base, new)
    test = finished.test
    is_decided = finished.verdict != "undecided"
    comparison = Comparison(
        base=base_totals,
        new=new_totals,
        items=finished.item_count,
        added=paired.added_count,
        removed=paired.removed_counts.total(),
        relabelled=paired.relabelled_count,
        unjudged=count_missing_pairs(paired.counts),
        missing=_compute_missing_pairs(required_counts),
        groups=finished.group_count,
        difference=test.difference,
        interval=test.interval,
        p_value=test.p_value,
        test=test.name,
        verdict=finished.verdict,
        items_to_decide=None if is_decided else _estimate_required_items(finished),
        gained=finished.gained_count,
        lost=finished.lost_count,
        flipped=[change for _, change in paired.changes],
        tokens_difference=None,
        cost_difference_usd=None,
        settings=_find_changed_settings(base.settings, new.settings),
        prompt_diff=prompt_diff,
        warnings=list(_warn_of_selected_items(base, new)),
        scorer=options.scorer,
        scorers=dict(_iter_scorer_comparisons(paired)),
        gate=_evaluate_gate(finished, required_counts, options),
    )
    # The usage is that of the whole runs, so it is comparable only if they have the same items.
    if not (paired.added_count or paired.removed_counts or paired.unused_count):
        comparison.tokens_difference = _subtract_optional(new_totals.tokens, base_totals.tokens)
        comparison.cost_difference_usd = _subtract_optional(
            new_totals.cost_usd, base_totals.cost_usd
        )
    if state := new.sequential or base.sequential:
        complete_sequential_comparison(comparison, paired, state.margin, options)
    return comparison


def _iter_scorer_comparisons(paired: PairedItems) -> Iterator[tuple[str, ScorerComparison]]:
    for name, pair_counts in paired.scorer_counts.items():
        if count_missing_pairs(pair_counts) == pair_counts.total():
            continue
        differences = Differences(iter_finished_pairs(pair_counts), paired.max_unit_size)
        comparison = ScorerComparison(
            base=differences.base_score_sum / differences.item_count,
            new=differences.new_score_sum / differences.item_count,
            items=differences.item_count,
            difference=differences.test.difference,
            interval=differences.test.interval,
            p_value=differences.test.p_value,
            verdict=differences.verdict,
        )
        yield name, comparison


def _select_required_items(paired: PairedItems, options: ComparisonOptions) -> PairCounts:
    """Return the items that need a score in both runs. A gate also requires the removed ones."""
    if options.fail_if_worse is None:
        return paired.counts
    return paired.counts + paired.removed_counts


def _compare_prompts(
    paired: PairedItems, base: ComparisonInput, new: ComparisonInput
) -> str | None:
    """Add the first pair's prompts to the settings, and return their diff."""
    if not (base.run and new.run and paired.first_ids):
        return None
    base_id, new_id = paired.first_ids
    base.settings[FIRST_PROMPT_SETTING] = read_item_by_id(base.run, base_id).prompt
    new.settings[FIRST_PROMPT_SETTING] = read_item_by_id(new.run, new_id).prompt
    # A template with a condition may leave the first prompt unchanged.
    changed_ids = [(base_id, change.id) for base_id, change in paired.changes]
    for base_id, new_id in (paired.first_ids, *changed_ids):
        if diff := compute_prompt_diff(base.run, base_id, new.run, new_id):
            return diff
    return None


def _warn_of_selected_items(*sides: ComparisonInput) -> Iterator[str]:
    for side in sides:
        if side.run and (source := side.run.read_metadata("resolved")["only_wrong"]):
            yield (
                f"{side.name} has only the items that were wrong in {source}. Against "
                "that run, even an unchanged model can only get better"
            )


def _compute_missing_pairs(pair_counts: PairCounts) -> MissingPairs | None:
    missing_count = count_missing_pairs(pair_counts)
    if not missing_count:
        return None
    return MissingPairs(
        items=missing_count,
        share=missing_count / pair_counts.total(),
        worst_difference=Differences(iter_imputed_pairs(pair_counts, 1.0, 0.0)).test.difference,
        best_difference=Differences(iter_imputed_pairs(pair_counts, 0.0, 1.0)).test.difference,
    )


def _check_pairs(
    paired: PairedItems, base: ComparisonInput, new: ComparisonInput, options: ComparisonOptions
) -> None:
    """Refuse runs that have no common item, or more missing items than `options` allows."""
    if not paired.counts:
        raise InputError(
            "the runs' items differ: no item has the same question and gold in both "
            f"({paired.removed_counts.total():,} are only in {options.base}, "
            f"{paired.added_count:,} are only in {options.new}, and "
            f"{paired.relabelled_count:,} have a different gold)"
        )
    required_counts = _select_required_items(paired, options)
    missing_count = count_missing_pairs(required_counts)
    item_count = required_counts.total()
    if is_within_max_missing(missing_count, item_count, options.max_missing):
        return
    causes = _describe_missing_items(paired, base, new, options)
    message = (
        f"{missing_count:,} of {item_count:,} items are missing, and --max-missing is "
        f"{options.max_missing:g}: {'; '.join(causes)}"
    )
    if missing_count == item_count:
        raise InputError(message)
    max_missing = compute_required_max_missing(missing_count, item_count)
    raise ComparisonError(
        f"{message}. To compare the other items:",
        options._replace(max_missing=max_missing).format_command(),
    )


def _describe_missing_items(
    paired: PairedItems, base: ComparisonInput, new: ComparisonInput, options: ComparisonOptions
) -> Iterator[str]:
    for index, side in enumerate((base, new)):
        if count := sum(count for key, count in paired.counts.items() if key[index] is None):
            cause = f"without a value of {options.scorer}" if options.scorer else "unfinished"
            yield f"{count:,} {cause} in {side.name} (`harness resume` takes them again)"
    if paired.removed_counts and options.fail_if_worse is not None:
        yield f"{paired.removed_counts.total():,} only in {options.base}, which the gate requires"


def _evaluate_gate(
    finished: Differences, required_counts: PairCounts, options: ComparisonOptions
) -> Gate | None:
    margin = options.fail_if_worse
    if margin is None:
        return None
    differences = finished
    if count_missing_pairs(required_counts):
        # Losses within one group can widen the interval by more than they lower it, so the gate
        # also tests the case in which the missing items did not change.
        max_unit_size = finished.max_unit_size
        worst_case = Differences(iter_imputed_pairs(required_counts, 1.0, 0.0), max_unit_size)
        neutral_case = Differences(iter_neutral_pairs(required_counts), max_unit_size)
        differences = min(worst_case, neutral_case, key=lambda case: case.test.interval[1])
    _, upper_bound = differences.test.interval
    margin_of_error = upper_bound - differences.test.difference
    if margin_of_error >= 1 or not statistics.can_detect_drop(differences.clusters, margin):
        raise ComparisonError(
            f"--fail-if-worse {margin:g} cannot detect any drop: there are too few items or "
            "groups, or a few groups contain most of the items. To compare without a gate:",
            options._replace(fail_if_worse=None).format_command(),
        )
    return Gate(
        margin=margin,
        failed=upper_bound < -margin,
        smallest_visible_drop=margin + margin_of_error,
    )


def _estimate_required_items(differences: Differences) -> int:
    """Return the item count that detects the observed difference, to two significant digits."""
    test = differences.test
    effect_size = max(abs(test.difference), MIN_DIFFERENCE_OF_INTEREST)
    growth_factor = ((Z_CRITICAL + _Z_POWER) * test.standard_error / effect_size) ** 2
    required_count = max(differences.item_count * growth_factor, differences.item_count + 1)
    rounding_unit = 10 ** max(floor(log10(required_count)) - 1, 0)
    return int(ceil(required_count / rounding_unit) * rounding_unit)


def _subtract_optional[Number: (int, float)](
    minuend: Number | None, subtrahend: Number | None
) -> Number | None:
    return None if minuend is None or subtrahend is None else minuend - subtrahend


def _find_changed_settings(
    base: Mapping[str, Any], new: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    if not base or not new:
        return {}  # an export has no settings
    return {
        name: (base.get(name), new.get(name))
        for name in {**base, **new}
        if base.get(name) != new.get(name)
    }
