"""The parameters of the `pretraining` task, which users set with `-p NAME=VALUE`."""

from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from harness import CommaSeparatedList, InputError, StrictModel

from .methods import EMBEDDING_METHODS, TRANSFORMER_METHODS, Method

_USER_DATA_DEFAULTS = {
    "dimension": 64,
    "pretrain_passes": 10,
    "pretrain_rate": 4.0,
    "pretrain_batch": 64,
    "passes": 25,
    "rate": 3.0,
    "batch": 32,
    "min_steps": 1500,
    "max_steps": 10_000,
    "vocabulary": 5000,
    "precision": "float32",
}
_TRANSFORMER_DEFAULTS = {
    "pretrain_passes": 3,
    "pretrain_rate": 5e-5,
    "pretrain_batch": 32,
    "passes": 6,
    "rate": 1.5e-4,
    "batch": 32,
    "min_steps": 200,
    "max_steps": 10_000,
}
_MIN_LENGTH = 8  # leaves room for words beside a tokenizer's special tokens
_EMBEDDING_PARAMETERS = ("dimension", "vocabulary", "precision")
_TRANSFORMER_PARAMETERS = ("save", "device", "max_length", "scratch_rate")


class Options(StrictModel):
    """The defaults are the reference experiment's. `data` and `model` each have their own.

    Attributes:
        seed: The run's seed, for initialisation and for sampling the training subsets.
        data: A table of texts and labels that replaces the reference notes.
        test: A table of held-out texts. By default they are sampled from `data`.
        text: The name of the text column.
        label: The name of the label column.
        counts: The label counts to train with.
        per_class: Whether `counts` are per class instead of totals.
        runs: The number of training runs, each with its own seed, per method and label count.
        dimension: The size of a word embedding.
        vocabulary: The maximum vocabulary size.
        pretrain_passes: The number of pretraining epochs.
        pretrain_rate: The learning rate of pretraining.
        pretrain_batch: The batch size of pretraining, in masked positions (with `model`, texts).
        pretrain_positions: The maximum number of masked positions over all epochs.
        passes: The number of epochs of the classifier.
        rate: The learning rate of the classifier.
        batch: The batch size of the classifier, in texts.
        min_steps: The minimum number of classifier steps, which overrides `passes`.
        max_steps: The maximum number of classifier steps, which overrides `passes`.
        precision: The floating-point type of the parameters.
        tfidf: Whether to add the TF-IDF method. With `data` it is added if it is installed.
        encoder: The name of a sentence-transformers model to add as a method.
        methods: The methods to train, besides `tfidf` and `encoder`. The default is all.
        model: The name or directory of a transformer that replaces the word embeddings.
        save: The directory for the transformer that is most accurate on validation rows.
        device: The PyTorch device. The default is a GPU if there is one.
        max_length: The number of tokens of each text that the transformer reads.
        scratch_rate: The learning rate of a transformer with random initial weights.
    """

    seed: int = 0
    data: Path | None = None
    test: Path | None = None
    text: str | None = None
    label: str | None = None
    counts: CommaSeparatedList[PositiveInt | Literal["all"]] | None = None
    per_class: bool = False
    runs: PositiveInt = 2
    dimension: PositiveInt = 6
    vocabulary: PositiveInt = 1_000_000
    pretrain_passes: NonNegativeInt = 4
    pretrain_rate: PositiveFloat = 0.1
    pretrain_batch: PositiveInt = 1
    pretrain_positions: PositiveInt = 1_200_000
    passes: PositiveInt = 150
    rate: PositiveFloat = 3.0
    batch: PositiveInt = 1_000_000
    min_steps: NonNegativeInt = 0
    max_steps: PositiveInt = 1_000_000
    precision: Literal["float32", "float64"] = "float64"
    tfidf: bool = False
    encoder: str | None = None
    methods: CommaSeparatedList[Method] | None = None
    model: str | None = None
    save: Path | None = None
    device: str | None = None
    max_length: Annotated[int, Field(ge=_MIN_LENGTH)] = 512
    scratch_rate: PositiveFloat = 3e-4

    def model_post_init(self, context: Any) -> None:
        self._check_combination()
        defaults: dict[str, Any] = {}
        if self.data:
            defaults |= _USER_DATA_DEFAULTS | {"tfidf": find_spec("sklearn") is not None}
        if self.model:
            defaults |= _TRANSFORMER_DEFAULTS
        for name in defaults.keys() - self.model_fields_set:
            vars(self)[name] = defaults[name]  # `setattr` would add it to `model_fields_set`
        if self.data and not self.counts:
            self.per_class = True

    def _check_combination(self) -> None:
        if self.test and not self.data:
            raise InputError(f"-p test={self.test} requires -p data=FILE")
        for name in self.model_fields_set:
            if self.model and name in _EMBEDDING_PARAMETERS:
                raise InputError(f"-p {name} applies only to word embeddings, not with -p model")
            if not self.model and name in _TRANSFORMER_PARAMETERS:
                raise InputError(f"-p {name} requires -p model=NAME")
        methods = self.select_methods()
        if Method.FINE_TUNED not in methods:
            raise InputError("-p methods must include fine-tuned, which gives the run's accuracy")
        for name in self.methods or ():
            if name in TRANSFORMER_METHODS and name not in methods:
                raise InputError(f"-p methods={name} requires -p model=NAME")
            if name not in methods:
                raise InputError(f"-p methods does not control {name}. Use -p {name}=VALUE")

    def select_methods(self) -> list[Method]:
        """Return the methods of the word embeddings or of the transformer, in training order."""
        methods = TRANSFORMER_METHODS if self.model else EMBEDDING_METHODS
        return [name for name in methods if name in (self.methods or methods)]

    def compute_step_count(self, note_count: int) -> int:
        """Return the number of gradient steps of a classifier that trains on `note_count` notes."""
        step_count = max(self.passes * ceil(note_count / self.batch), self.min_steps)
        return min(step_count, self.max_steps)
