"""Lists the training runs of the experiment, with the notes that each trains on and predicts."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from harness import InputError

from ..field_notes import Note
from .corpus import ALL_LABELS, Corpus, normalize_text, sample_each_class
from .methods import Method
from .options import Options

_VALIDATION_FRACTION = 0.15
_MAX_VALIDATION_COUNT = 2000


class Split(StrEnum):
    HELD_OUT = "held-out"
    VALIDATION = "validation"


class TrainingJob(NamedTuple):
    """One training run.

    Attributes:
        method: The method to train.
        label_count: The label count of the cell, such as "10" or "all".
        run_number: The number of the run within its cell, counted from 1.
        notes: The training notes.
        splits: The notes to predict.
    """

    method: Method
    label_count: str
    run_number: int
    notes: list[Note]
    splits: dict[Split, list[Note]]

    @property
    def cell_name(self) -> str:
        return f"{self.method}:{self.label_count}"

    def build_key(self, split: Split) -> str:
        """Return the checkpoint key of the predictions for `split`."""
        return f"{self.cell_name}:{self.run_number}:{split}"


def plan_jobs(
    corpus: Corpus, options: Options, subset_sizes: dict[str, int], methods: Sequence[Method]
) -> list[TrainingJob]:
    """Return the jobs by method, label count and run. `options.save` adds validation jobs."""
    subsets = {
        (count, run_number): _sample_subset(corpus, options, count, options.seed + run_number)
        for count in subset_sizes
        for run_number in range(1, options.runs + 1)
    }
    jobs = []
    for method in methods:
        for (count, run_number), notes in subsets.items():
            splits = {Split.HELD_OUT: corpus.held_out_notes}
            job = TrainingJob(method, count, run_number, notes, splits)
            jobs.append(job)
            if options.save and is_candidate_job(job, subset_sizes):
                jobs += _plan_validation(job, corpus, options.seed)
    return jobs


def is_candidate_job(job: TrainingJob, subset_sizes: dict[str, int]) -> bool:
    """Return whether `job` is its method's first run with the most labels, and not the control."""
    is_largest = job.label_count == list(subset_sizes)[-1]
    return is_largest and job.run_number == 1 and job.method != Method.RANDOM_FROZEN


def _sample_subset(corpus: Corpus, options: Options, count: str, seed: int) -> list[Note]:
    if count == ALL_LABELS:
        return corpus.sample_subset(len(corpus.training_notes), seed, per_class=False)
    return corpus.sample_subset(int(count), seed, options.per_class)


def _plan_validation(job: TrainingJob, corpus: Corpus, seed: int) -> list[TrainingJob]:
    """Add unused rows to the splits of `job`, or else return a job that trains on fewer rows."""
    fraction = min(_VALIDATION_FRACTION, _MAX_VALIDATION_COUNT / len(corpus.training_notes))
    validation_notes = sample_each_class(corpus.training_notes, fraction, seed)
    unused_notes = _exclude_texts(corpus.training_notes, job.notes)
    class_sizes = Counter(note.label for note in validation_notes)
    if unused_notes and class_sizes <= Counter(note.label for note in unused_notes):
        unused_fraction = min(1, _MAX_VALIDATION_COUNT / len(unused_notes))
        job.splits[Split.VALIDATION] = sample_each_class(unused_notes, unused_fraction, seed)
        return []
    training_notes = _exclude_texts(job.notes, validation_notes)
    if not (validation_notes and training_notes):
        raise InputError(
            f"-p save requires validation rows, but {len(corpus.training_notes)} training rows "
            f"are too few to reserve {_VALIDATION_FRACTION:.0%} of each class"
        )
    return [job._replace(notes=training_notes, splits={Split.VALIDATION: validation_notes})]


def _exclude_texts(notes: list[Note], excluded_notes: list[Note]) -> list[Note]:
    excluded_texts = set(map(normalize_text, excluded_notes))
    return [note for note in notes if normalize_text(note) not in excluded_texts]
