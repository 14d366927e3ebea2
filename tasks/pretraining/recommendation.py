"""States which method to use on the user's data."""

from typing import Any

from harness import format_points, format_proportion

from .methods import Method
from .results import ExperimentResults, Selection

# Among equally accurate methods, pretrained weights are the most likely to generalise to new texts.
_TIE_ORDER = (
    Method.FINE_TUNED,
    Method.FURTHER_PRETRAINED,
    Method.PRETRAINED_FROZEN,
    Method.ENCODER,
    Method.TFIDF,
    Method.SCRATCH,
    Method.RANDOM_FROZEN,
)


def sort_methods(accuracies: dict[str, float]) -> list[str]:
    """Return the names of the methods, most accurate first."""
    names = [name.value for name in _TIE_ORDER if name in accuracies]
    return sorted(names, key=accuracies.__getitem__, reverse=True)


def build_recommendation_figures(results: ExperimentResults) -> dict[str, Any]:
    """Rank the methods on validation rows if there are any, and otherwise on the held-out rows."""
    largest_count, largest_size = list(results.subset_sizes.items())[-1]
    selection = results.selection
    if selection:
        accuracies = selection.accuracies
        split_name = f"{selection.row_count:,} validation rows"
    else:
        accuracies = {
            name: results.compute_mean_accuracy(name, largest_count) for name in results.accuracies
        }
        split_name = f"the held-out rows with {largest_size:,} labels"
    best_method, *other_methods = sort_methods(accuracies)
    sentences = [
        f"Use {best_method}: it has the highest accuracy on {split_name}, "
        f"{format_proportion(accuracies[best_method])}."
    ]
    if other_methods:
        lead = accuracies[best_method] - accuracies[other_methods[0]]
        sentences.append(_format_lead(results, best_method, other_methods[0], lead))
    figures: dict[str, Any] = {"best_method": best_method}
    if selection:
        sentences.append(_format_saved_method(selection, best_method, largest_size))
        figures["validation_accuracy"] = selection.accuracies
        figures["saved_method"] = selection.saved_method
    return figures | {"recommendation": " ".join(sentences)}


def _format_lead(
    results: ExperimentResults, best_method: str, second_method: str, lead: float
) -> str:
    if lead == 0:
        return f"The accuracy of {second_method} is the same."
    spread = max(results.compute_seed_spread(name) or 0 for name in (best_method, second_method))
    qualifier = ", which is within the seed spread" if lead <= spread else ""
    return f"Its lead over {second_method} is {format_points(lead)}{qualifier}."


def _format_saved_method(selection: Selection, best_method: str, label_count: int) -> str:
    sentence = (
        f"The {selection.saved_method} classifier, trained on {label_count:,} labels, is saved in "
        f"{selection.output_directory}."
    )
    if selection.saved_method == best_method:
        return sentence
    return f"Only a transformer can be saved, which {best_method} is not. {sentence}"
