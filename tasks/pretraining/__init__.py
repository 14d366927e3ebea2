"""Experiment 2: how many labels pretraining saves (docs/reference-experiments.md)."""

from collections.abc import Iterator
from typing import Any

from harness import Ask, Findings, Item, Outcome, Preparation, Task, validate_input

from .corpus import compute_subset_sizes, generate_reference_corpus
from .experiment import Experiment
from .findings import build_findings
from .methods import Method
from .options import Options
from .results import ExperimentResults
from .table_corpus import load_table_corpus


class PretrainingTask(Task):
    """Trains small classifiers locally, and calls no model. Each held-out text is an item."""

    calls_model = False

    def __init__(self, options: Options) -> None:
        self._options = options
        if options.data:
            self._corpus = load_table_corpus(options.data, options)
        else:
            self._corpus = generate_reference_corpus()
        self._subset_sizes = compute_subset_sizes(self._corpus, options)
        self._results: ExperimentResults | None = None

    def prepare_run(self, preparation: Preparation) -> None:
        experiment = Experiment(self._corpus, self._options, self._subset_sizes, preparation)
        self._results = experiment.compute_results()

    def items(self) -> Iterator[Item]:
        """Yield the held-out texts. After `prepare_run`, each has every cell's predictions."""
        predictions_by_cell = self._results.predictions if self._results else {}
        for index, note in enumerate(self._corpus.held_out_notes):
            cells = {
                cell_name: [predictions[index] for predictions in run_predictions]
                for cell_name, run_predictions in predictions_by_cell.items()
            }
            fields = {"text": note.text}
            yield Item(
                id=note.id, prompt=note.text, gold=note.label, fields=fields, cells=cells or None
            )

    async def sample(self, item: Item, ask: Ask) -> Outcome:
        """Vote for the prediction of the first `fine-tuned` run with the largest label count."""
        if not item.cells:  # a dry run trains nothing
            return Outcome()
        largest_count = list(self._subset_sizes)[-1]
        vote = item.cells[f"{Method.FINE_TUNED}:{largest_count}"][0]
        return Outcome(vote, self.score(vote, item))

    def findings(self) -> Findings | None:
        return build_findings(self._results, self._options) if self._results else None


def pretraining(seed: int, **params: Any) -> Task:
    """The entry point of the `pretraining` task. `params` are the fields of `Options`."""
    options = validate_input(Options, {"seed": seed, **params}, "the task pretraining: ")
    return PretrainingTask(options)
