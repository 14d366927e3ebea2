"""The figures, tables, chart and conclusion that the experiment adds to a run's summary."""

from typing import Any

from harness import (
    Block,
    Chart,
    Findings,
    Table,
    format_difference,
    format_points,
    format_proportion,
)

from .corpus import ALL_LABELS
from .methods import Method
from .options import Options
from .recommendation import build_recommendation_figures
from .results import ExperimentResults

# A lead counts as measured if it exceeds this multiple of the seed spread.
_SPREAD_FACTOR = 3
_SPREAD_DEFINITION = (
    "Seed spread: the largest difference in accuracy between training runs that differ only in "
    "their random seed."
)
_EFFECTS = (
    ("pretraining alone", Method.PRETRAINED_FROZEN, Method.RANDOM_FROZEN),
    ("further pretraining", Method.FURTHER_PRETRAINED, Method.FINE_TUNED),
)


def build_findings(results: ExperimentResults, options: Options) -> Findings:
    seed_spreads = {name: results.compute_seed_spread(name) for name in results.accuracies}
    figures: dict[str, Any] = {
        **results.figures,
        "accuracy_by_run": results.accuracies,
        "labels_used": results.subset_sizes,
        "parameters_learnt": results.parameter_counts,
        "run_gap": seed_spreads,
    }
    blocks: list[Block] = []
    if "masked_accuracy" in results.figures:
        blocks.append(_format_pretraining_summary(results.figures, options.model))
    blocks += [_build_accuracy_table(results, seed_spreads), _SPREAD_DEFINITION]
    if Method.SCRATCH in results.accuracies:
        figures["labels_to_match"] = _find_matching_sizes(results)
        blocks.append(_build_matching_table(results, figures["labels_to_match"]))
    blocks.append(_build_learning_curves(results))
    figures["conclusion"] = _format_conclusion(results)
    if figures["conclusion"]:
        blocks.append(figures["conclusion"])
    if options.data or results.selection:
        figures |= build_recommendation_figures(results)
        blocks.append(figures["recommendation"])
    return Findings(figures=figures, blocks=blocks)


def _find_matching_sizes(results: ExperimentResults) -> dict[str, dict[str, int | None]]:
    return {
        name: {count: results.find_matching_size(name, count) for count in results.subset_sizes}
        for name in results.accuracies
        if name != Method.SCRATCH
    }


def _format_pretraining_summary(figures: dict[str, float], model_name: str | None) -> str:
    subject = f"Pretrained {model_name} further" if model_name else "Pretrained"
    unit = "token" if model_name else "word"
    baseline = format_proportion(figures["masked_baseline"])
    return (
        f"{subject} on {figures['pool_notes']:,} texts with a vocabulary of "
        f"{figures['vocabulary']:,} {unit}s.\n"
        f"Masked-word accuracy is {format_proportion(figures['masked_accuracy'])}; always "
        f"predicting the most frequent {unit} gives {baseline}."
    )


def _format_count_headers(results: ExperimentResults) -> list[str]:
    suffix = "/class" if results.per_class else ""
    return [count if count == ALL_LABELS else count + suffix for count in results.subset_sizes]


def _build_accuracy_table(
    results: ExperimentResults, seed_spreads: dict[str, float | None]
) -> Table:
    rows = [["method", *_format_count_headers(results), "parameters", "seed spread"]]
    for method, spread in seed_spreads.items():
        accuracies = [
            format_proportion(results.compute_mean_accuracy(method, count))
            for count in results.subset_sizes
        ]
        parameter_count = f"{results.parameter_counts[method]:,}"
        spread_text = "-" if spread is None else format_points(spread)
        rows.append([method, *accuracies, parameter_count, spread_text])
    baseline = format_proportion(results.figures["majority_baseline"])
    title = f"Held-out accuracy by number of labels (always the most frequent class: {baseline})"
    return Table(title=title, rows=rows)


def _build_matching_table(
    results: ExperimentResults, matching_sizes: dict[str, dict[str, int | None]]
) -> Table:
    unmatched_text = f"more than {max(results.subset_sizes.values()):,}"
    rows = [["method", *_format_count_headers(results)]]
    for method, sizes in matching_sizes.items():
        cells = [unmatched_text if size is None else f"{size:,}" for size in sizes.values()]
        rows.append([method, *cells])
    return Table(title="Labels that scratch needs to reach the same accuracy", rows=rows)


def _build_learning_curves(results: ExperimentResults) -> Chart:
    lines = {}
    for method in results.accuracies:
        lines[method] = [
            (float(size), results.compute_mean_accuracy(method, count))
            for count, size in results.subset_sizes.items()
        ]
    return Chart(title="Learning curves", x="labels", lines=lines, logarithmic=True)


def _compute_lead(results: ExperimentResults, count: str) -> float:
    """Return the accuracy of `fine-tuned` minus that of `scratch` at the label count `count`."""
    fine_tuned_accuracy = results.compute_mean_accuracy(Method.FINE_TUNED, count)
    return fine_tuned_accuracy - results.compute_mean_accuracy(Method.SCRATCH, count)


def _format_conclusion(results: ExperimentResults) -> str:
    largest_count = list(results.subset_sizes)[-1]
    largest_size = results.subset_sizes[largest_count]
    sentences = []
    if Method.SCRATCH in results.accuracies:
        best_count = max(results.subset_sizes, key=lambda count: _compute_lead(results, count))
        sentences.append(_format_largest_lead(results, best_count))
        if best_count != largest_count:
            final_lead = format_difference(_compute_lead(results, largest_count))
            sentences.append(f"At {largest_size:,} labels the lead is {final_lead}.")
    for effect_name, method, control_name in _EFFECTS:
        if method in results.accuracies and control_name in results.accuracies:
            accuracy = results.compute_mean_accuracy(method, largest_count)
            effect = accuracy - results.compute_mean_accuracy(control_name, largest_count)
            sentences.append(
                f"The effect of {effect_name} ({method} minus {control_name}) is "
                f"{format_difference(effect)} at {largest_size:,} labels."
            )
    return " ".join(sentences)


def _format_largest_lead(results: ExperimentResults, count: str) -> str:
    lead = _compute_lead(results, count)
    if lead <= 0:
        return "Fine-tuning is never more accurate than scratch, so pretraining saved no labels."
    lead_sentence = (
        f"The largest lead of fine-tuned over scratch is {format_difference(lead)} "
        f"at {results.subset_sizes[count]:,} labels."
    )
    scratch_spread = results.compute_seed_spread(Method.SCRATCH)
    fine_tuned_spread = results.compute_seed_spread(Method.FINE_TUNED)
    if scratch_spread is None or fine_tuned_spread is None:
        return f"{lead_sentence} With runs=1 it cannot be distinguished from chance."
    spread = max(scratch_spread, fine_tuned_spread)
    threshold_text = f"{_SPREAD_FACTOR} times the seed spread of {format_points(spread)}"
    if lead <= _SPREAD_FACTOR * spread:
        return f"{lead_sentence} That is at most {threshold_text}, so it may be due to chance."
    return (
        f"{lead_sentence} That is more than {threshold_text}, so it counts as measured. "
        f"{_format_label_saving(results, count)}"
    )


def _format_label_saving(results: ExperimentResults, count: str) -> str:
    matching_size = results.find_matching_size(Method.FINE_TUNED, count)
    if matching_size is None:
        largest_size = max(results.subset_sizes.values())
        return f"Scratch does not reach that accuracy with {largest_size:,} labels, the most tried."
    saved_label_count = matching_size - results.subset_sizes[count]
    if saved_label_count <= 0:
        return "Scratch reaches that accuracy with fewer labels, so pretraining saved none."
    return (
        f"Scratch needs {matching_size:,} labels to reach that accuracy, "
        f"so pretraining saved {saved_label_count:,} labels."
    )
