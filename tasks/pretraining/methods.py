"""The training methods that the experiment compares, and the interface of their trainers."""

from collections.abc import Callable, Collection, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from ..field_notes import Note


class Method(StrEnum):
    SCRATCH = "scratch"
    RANDOM_FROZEN = "random-frozen"
    PRETRAINED_FROZEN = "pretrained-frozen"
    FINE_TUNED = "fine-tuned"
    FURTHER_PRETRAINED = "further-pretrained"
    TFIDF = "tfidf"
    ENCODER = "encoder"


RANDOM_METHODS = (Method.SCRATCH, Method.RANDOM_FROZEN)
FROZEN_METHODS = (Method.RANDOM_FROZEN, Method.PRETRAINED_FROZEN)
EMBEDDING_METHODS = (*RANDOM_METHODS, Method.PRETRAINED_FROZEN, Method.FINE_TUNED)
TRANSFORMER_METHODS = (*EMBEDDING_METHODS, Method.FURTHER_PRETRAINED)


class DivergenceError(Exception):
    """The training loss is infinite or far too high, because the learning rate is too high."""


class Classifier(NamedTuple):
    """A trained classifier.

    Attributes:
        predict_labels: Returns the predicted label of each note.
        parameter_count: The number of trained parameters.
        save_model: Writes the model to the named directory, if it has a standard format.
    """

    predict_labels: Callable[[Sequence[Note]], list[str]]
    parameter_count: int
    save_model: Callable[[str], None] | None = None


# The arguments are the training notes and the number of the training run, counted from 1.
type TrainingFunction = Callable[[Sequence[Note], int], Classifier]


class Trainer(Protocol):
    """Trains the methods that share one architecture.

    Work is measured in the trainer's own unit, in which it also reports progress.

    Attributes:
        weights_hash: Identifies the initial weights that do not follow from the options.
        methods_after_pretraining: The methods that require a call to `pretrain_model` first.
    """

    weights_hash: str
    methods_after_pretraining: Collection[Method]

    def pretrain_model(self) -> dict[str, float]:
        """Train on masked words, and return the statistics for the JSON summary."""

    def train_classifier(
        self, method: Method, notes: Sequence[Note], run_number: int
    ) -> Classifier:
        """Train one classifier on `notes`."""

    def estimate_pretraining_work(self) -> float:
        """Return the work of `pretrain_model`."""

    def estimate_work(self, method: Method, note_count: int, prediction_count: int) -> float:
        """Return the work of training on `note_count` notes and of the predictions."""
