"""The results of the experiment, and their statistics."""

from dataclasses import dataclass, field
from pathlib import Path

from .methods import Method

_DECIMALS = 10  # removes floating-point noise from means and differences


@dataclass
class Selection:
    """The choice of the method to save.

    Attributes:
        row_count: The number of validation rows.
        accuracies: The accuracy of each method on those rows.
        saved_method: The most accurate method that has a standard format.
        output_directory: The directory of the saved classifier.
    """

    row_count: int
    accuracies: dict[str, float]
    saved_method: str
    output_directory: Path


@dataclass
class ExperimentResults:
    """The results of all cells. A cell is one method at one label count, such as "10" or "all".

    Attributes:
        subset_sizes: The total number of training notes for each label count, smallest first.
        per_class: Whether the label counts are per class.
        figures: The pretraining statistics and the majority baseline, by JSON key.
        predictions: The held-out predictions of each training run, by "METHOD:COUNT".
        accuracies: The held-out accuracy of each training run, by method and label count.
        parameter_counts: The number of trained parameters of each method.
        selection: The choice of the method to save, if one was saved.
    """

    subset_sizes: dict[str, int]
    per_class: bool
    figures: dict[str, float]
    predictions: dict[str, list[list[str]]] = field(default_factory=dict)
    accuracies: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    parameter_counts: dict[str, int] = field(default_factory=dict)
    selection: Selection | None = None

    def compute_mean_accuracy(self, method: str, count: str) -> float:
        accuracies = self.accuracies[method][count]
        return round(sum(accuracies) / len(accuracies), _DECIMALS)

    def compute_seed_spread(self, method: str) -> float | None:
        """Return the largest range of accuracy within a cell, or None if each has only one run."""
        cells = list(self.accuracies[method].values())
        if len(cells[0]) == 1:
            return None
        return round(max(max(cell) - min(cell) for cell in cells), _DECIMALS)

    def find_matching_size(self, method: str, count: str) -> int | None:
        """Return the smallest subset size at which `scratch` reaches the cell's mean accuracy."""
        target_accuracy = self.compute_mean_accuracy(method, count)
        for scratch_count, size in self.subset_sizes.items():
            if self.compute_mean_accuracy(Method.SCRATCH, scratch_count) >= target_accuracy:
                return size
        return None
