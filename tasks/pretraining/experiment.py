"""Trains every method at every label count, skipping the training runs that have a checkpoint."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from harness import Preparation, import_extra

from ..field_notes import Note
from .checkpoints import CheckpointStore
from .corpus import Corpus
from .embedding_trainer import EmbeddingTrainer
from .linear_methods import build_linear_methods
from .methods import TRANSFORMER_METHODS, Method, Trainer
from .options import Options
from .plan import Split, TrainingJob, is_candidate_job, plan_jobs
from .progress import ProgressTracker
from .recommendation import sort_methods
from .results import ExperimentResults, Selection
from .saving import create_output_directory, has_files, write_model

_PRETRAINING_KEY = "pretraining"


class Experiment:
    """Loads the models on construction, so that bad input is reported before training starts."""

    def __init__(
        self,
        corpus: Corpus,
        options: Options,
        subset_sizes: dict[str, int],
        preparation: Preparation,
    ) -> None:
        self._corpus = corpus
        self._options = options
        self._subset_sizes = subset_sizes
        self._progress = ProgressTracker(preparation.report_progress)
        self._trainer = _create_trainer(corpus, options, self._progress.record_work)
        self._linear_methods = build_linear_methods(corpus, options)
        methods = [*options.select_methods(), *self._linear_methods]
        self._jobs = plan_jobs(corpus, options, subset_sizes, methods)
        self._checkpoints = CheckpointStore(
            preparation, corpus, options, self._trainer.weights_hash
        )
        self._is_pretrained = False
        self._save_functions: dict[str, Callable[[str], None]] = {}

    # NumPy's overflow warnings are redundant: the trainer reports divergence as an InputError.
    @np.errstate(all="ignore")
    def compute_results(self) -> ExperimentResults:
        """Run the missing jobs, save a classifier if the options say so, and score all cells."""
        output_directory = self._options.save
        if output_directory and not self._is_saved(output_directory):
            create_output_directory(output_directory)
        self._run_jobs([job for job in self._jobs if not self._is_finished(job)])
        results = self._score_cells()
        if output_directory:
            results.selection = self._select_method(output_directory)
            if not self._is_saved(output_directory):
                self._save_method(results.selection)
        return results

    def _is_finished(self, job: TrainingJob) -> bool:
        return all(self._checkpoints.read_value(job.build_key(split)) for split in job.splits)

    def _needs_pretraining(self, job: TrainingJob) -> bool:
        return not self._is_pretrained and job.method in self._trainer.methods_after_pretraining

    def _estimate_work(self, job: TrainingJob) -> float:
        if job.method in self._linear_methods:
            return 0
        prediction_count = sum(map(len, job.splits.values()))
        return self._trainer.estimate_work(job.method, len(job.notes), prediction_count)

    def _run_jobs(self, jobs: list[TrainingJob]) -> None:
        pretraining_work = self._trainer.estimate_pretraining_work()
        if any(map(self._needs_pretraining, jobs)):
            self._progress.add_planned_work(pretraining_work)
        self._progress.add_planned_work(sum(map(self._estimate_work, jobs)))
        # The linear methods run first, because their work is not part of the estimate.
        for job in sorted(jobs, key=lambda job: job.method not in self._linear_methods):
            if self._needs_pretraining(job):
                self._progress.start_stage("masked-word pretraining", pretraining_work)
                self._checkpoints.write_value(_PRETRAINING_KEY, self._trainer.pretrain_model())
                self._is_pretrained = True
            self._run_job(job)

    def _run_job(self, job: TrainingJob) -> None:
        if job.method in self._linear_methods:
            classifier = self._linear_methods[job.method](job.notes, job.run_number)
        else:
            run_name = f"run {job.run_number}" if Split.HELD_OUT in job.splits else "validation"
            self._progress.start_stage(f"{job.cell_name}, {run_name}", self._estimate_work(job))
            classifier = self._trainer.train_classifier(job.method, job.notes, job.run_number)
        if classifier.save_model and self._is_saveable(job):
            self._save_functions[job.method] = classifier.save_model
        index_by_label = {label: index for index, label in enumerate(self._corpus.labels)}
        for split, notes in job.splits.items():
            key = job.build_key(split)
            if not self._checkpoints.read_value(key):
                indices = [index_by_label[label] for label in classifier.predict_labels(notes)]
                value = {"class_indices": indices, "parameter_count": classifier.parameter_count}
                self._checkpoints.write_value(key, value)

    def _read_predictions(self, job: TrainingJob, split: Split) -> list[str]:
        checkpoint = self._checkpoints.read_value(job.build_key(split))
        return [self._corpus.labels[index] for index in checkpoint["class_indices"]]

    def _score_cells(self) -> ExperimentResults:
        held_out_notes = self._corpus.held_out_notes
        jobs = [job for job in self._jobs if Split.HELD_OUT in job.splits]
        largest_subset = next(job.notes for job in reversed(jobs) if job.run_number == 1)
        figures = {
            **(self._checkpoints.read_value(_PRETRAINING_KEY) or {}),
            "majority_baseline": _compute_majority_baseline(held_out_notes, largest_subset),
        }
        results = ExperimentResults(self._subset_sizes, self._options.per_class, figures)
        for job in jobs:
            predictions = self._read_predictions(job, Split.HELD_OUT)
            results.predictions.setdefault(job.cell_name, []).append(predictions)
            method_accuracies = results.accuracies.setdefault(job.method.value, {})
            accuracy = _compute_accuracy(held_out_notes, predictions)
            method_accuracies.setdefault(job.label_count, []).append(accuracy)
            checkpoint = self._checkpoints.read_value(job.build_key(Split.HELD_OUT))
            results.parameter_counts[job.method.value] = checkpoint["parameter_count"]
        return results

    def _select_method(self, output_directory: Path) -> Selection:
        jobs = [job for job in self._jobs if Split.VALIDATION in job.splits]
        notes = jobs[0].splits[Split.VALIDATION]
        accuracies = {
            job.method.value: _compute_accuracy(
                notes, self._read_predictions(job, Split.VALIDATION)
            )
            for job in jobs
        }
        best_method = next(name for name in sort_methods(accuracies) if name in TRANSFORMER_METHODS)
        return Selection(len(notes), accuracies, best_method, output_directory)

    def _is_saveable(self, job: TrainingJob) -> bool:
        is_candidate = Split.HELD_OUT in job.splits and is_candidate_job(job, self._subset_sizes)
        return is_candidate and job.method in TRANSFORMER_METHODS and bool(self._options.save)

    def _build_saved_key(self, output_directory: Path) -> str:
        candidates = [job.cell_name for job in self._jobs if self._is_saveable(job)]
        return f"saved:{output_directory.resolve()}:{','.join(candidates)}"

    def _is_saved(self, output_directory: Path) -> bool:
        has_checkpoint = self._checkpoints.read_value(self._build_saved_key(output_directory))
        return bool(has_checkpoint) and has_files(output_directory)

    def _save_method(self, selection: Selection) -> None:
        """The run file holds no weights, so a method of an earlier invocation is trained again."""
        method = Method(selection.saved_method)
        if method not in self._save_functions:
            self._run_jobs(
                [job for job in self._jobs if job.method == method and self._is_saveable(job)]
            )
        write_model(self._save_functions[method], selection.output_directory)
        self._checkpoints.write_value(self._build_saved_key(selection.output_directory), True)


def _create_trainer(
    corpus: Corpus, options: Options, record_work: Callable[[float], None]
) -> Trainer:
    if not options.model:
        return EmbeddingTrainer(corpus, options, record_work)
    import_extra("torch", "hf")
    import_extra("transformers", "hf")
    from .transformer_trainer import TransformerTrainer

    return TransformerTrainer(options.model, corpus, options, record_work)


def _compute_accuracy(notes: Sequence[Note], predictions: list[str]) -> float:
    pairs = zip(notes, predictions, strict=True)
    correct_count = sum(note.label == prediction for note, prediction in pairs)
    return correct_count / len(predictions)


def _compute_majority_baseline(held_out_notes: list[Note], training_notes: list[Note]) -> float:
    """Return the accuracy of always predicting the most frequent label of `training_notes`."""
    label_counts = Counter(note.label for note in training_notes)
    majority_label, _ = label_counts.most_common(1)[0]
    return _compute_accuracy(held_out_notes, [majority_label] * len(held_out_notes))
