"""The methods that classify with a transformer. This module requires PyTorch."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import batched
from math import ceil
from random import Random
from statistics import fmean
from typing import Any

import torch
from torch.nn.functional import cross_entropy

from harness import InputError

from ..field_notes import Note
from .corpus import Corpus
from .methods import FROZEN_METHODS, RANDOM_METHODS, Classifier, DivergenceError, Method
from .options import Options
from .transformer_loading import PretrainedEncoder, suppress_library_output
from .transformer_model import (
    Model,
    TokenIds,
    compute_features,
    drop_tokens,
    fit_output_layer,
    get_output_layer,
    iter_batch_indices,
    run_optimizer,
)
from .transformer_pretraining import MaskedWordTrainer

_LABEL_SMOOTHING = 0.1
_TOKEN_DROPOUT = 0.1
_FROZEN_L2_PENALTY = 1 / 100
_FINE_TUNING_L2_PENALTY = 1 / 3  # keeps the initial logits small, so that gradients do not vanish
_SEED_MODULUS = 2**64

# The unit of work is the inference of one token.
_TRAINING_WORK_PER_TOKEN = 4
_PRETRAINING_WORK_PER_TOKEN = 9


class TransformerTrainer:
    """The `Trainer` of the transformer `model_name`."""

    methods_after_pretraining: Collection[Method] = (Method.FURTHER_PRETRAINED,)

    def __init__(
        self,
        model_name: str,
        corpus: Corpus,
        options: Options,
        record_work: Callable[[float], None],
    ) -> None:
        self._corpus = corpus
        self._options = options
        self._record_work = record_work
        self._encoder = PretrainedEncoder(model_name, options.device, options.max_length)
        self.weights_hash = self._encoder.compute_weights_hash()
        texts = [note.text for note in (*corpus.training_notes, *corpus.held_out_notes)]
        self._tokens_by_text = dict(zip(texts, self._encoder.encode_texts(texts), strict=True))
        self._mean_length = fmean(map(len, self._tokens_by_text.values()))
        self._masked_word_trainer = MaskedWordTrainer(
            self._encoder, corpus.pretraining_texts, options
        )
        self._further_pretrained_weights: dict[str, Any] | None = None

    def estimate_pretraining_work(self) -> float:
        return self._masked_word_trainer.token_count * _PRETRAINING_WORK_PER_TOKEN

    def estimate_work(self, method: Method, note_count: int, prediction_count: int) -> float:
        work: float = prediction_count
        if method != Method.SCRATCH:
            work += note_count
        if method not in FROZEN_METHODS:
            steps_per_epoch = ceil(note_count / self._options.batch)
            epoch_count = self._options.compute_step_count(note_count) / steps_per_epoch
            work += epoch_count * note_count * _TRAINING_WORK_PER_TOKEN
        return work * self._mean_length

    def pretrain_model(self) -> dict[str, float]:
        torch.manual_seed(self._options.seed % _SEED_MODULUS)
        with self._convert_training_errors("pretraining", "pretrain_rate", "pretrain_batch"):
            model = self._masked_word_trainer.train_model(
                lambda token_count: self._record_work(token_count * _PRETRAINING_WORK_PER_TOKEN)
            )
            figures = self._masked_word_trainer.evaluate_model(model)
        self._further_pretrained_weights = model.cpu().base_model.state_dict()
        return figures

    def train_classifier(
        self, method: Method, notes: Sequence[Note], run_number: int
    ) -> Classifier:
        """Fit the output layer, then train all layers unless the method is frozen."""
        seed = self._options.seed + run_number
        torch.manual_seed(seed % _SEED_MODULUS)
        labels = self._corpus.labels
        model = self._encoder.build_classifier(labels, self._get_initial_weights(method))
        targets = torch.tensor([labels.index(note.label) for note in notes], device=model.device)
        output_layer = get_output_layer(model)
        is_frozen = method in FROZEN_METHODS
        rate_name = "scratch_rate" if method == Method.SCRATCH else "rate"
        with self._convert_training_errors("training", rate_name, "batch"):
            # Fitting it first keeps a random output layer from distorting the pretrained features.
            if method != Method.SCRATCH:
                penalty = _FROZEN_L2_PENALTY if is_frozen else _FINE_TUNING_L2_PENALTY
                features = self._compute_features(model, notes)
                fit_output_layer(output_layer, features, targets, penalty)
            if not is_frozen:
                learning_rate = getattr(self._options, rate_name)
                self._train_all_layers(model, notes, targets, learning_rate, seed)
        trained_module = output_layer if is_frozen else model
        parameter_count = sum(parameter.numel() for parameter in trained_module.parameters())
        return Classifier(
            partial(self._predict_labels, model), parameter_count, partial(self._save_model, model)
        )

    @contextmanager
    def _convert_training_errors(
        self, stage_name: str, rate_name: str, batch_name: str
    ) -> Iterator[None]:
        """Raise an `InputError` that names the parameter to lower."""
        options = self._options
        try:
            yield
        except DivergenceError:
            rate = getattr(options, rate_name)
            raise InputError(f"{stage_name} diverged: lower -p {rate_name}={rate:g}") from None
        except torch.OutOfMemoryError:
            raise InputError(
                f"{stage_name} ran out of memory on {self._encoder.device}: lower "
                f"-p {batch_name}={getattr(options, batch_name)} or "
                f"-p max_length={options.max_length}"
            ) from None

    def _get_initial_weights(self, method: Method) -> dict[str, Any] | None:
        if method in RANDOM_METHODS:
            return None
        if method == Method.FURTHER_PRETRAINED:
            return self._further_pretrained_weights
        return self._encoder.weights

    def _train_all_layers(
        self, model: Model, notes: Sequence[Note], targets: Any, learning_rate: float, seed: int
    ) -> None:
        options = self._options
        texts = [self._tokens_by_text[note.text] for note in notes]
        generator = Random(seed)

        def iter_losses() -> Iterator[Any]:
            for indices in iter_batch_indices(texts, options.batch, generator):
                batch_texts = [
                    drop_tokens(texts[index], _TOKEN_DROPOUT, generator) for index in indices
                ]
                batch = self._build_batch(batch_texts, _TRAINING_WORK_PER_TOKEN)
                logits = model(**batch).logits
                yield cross_entropy(logits, targets[indices], label_smoothing=_LABEL_SMOOTHING)

        run_optimizer(model, iter_losses(), options.compute_step_count(len(notes)), learning_rate)

    def _build_batch(self, texts: Sequence[TokenIds], work_per_token: int = 1) -> Any:
        self._record_work(sum(map(len, texts)) * work_per_token)
        return self._encoder.pad_texts(texts)

    def _compute_features(self, model: Model, notes: Sequence[Note]) -> Any:
        """Return the input of the output layer for each note. Batches are sorted by length."""
        texts = [self._tokens_by_text[note.text] for note in notes]
        indices = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        batches = batched((texts[index] for index in indices), self._options.batch, strict=False)
        features = compute_features(model, map(self._build_batch, batches))
        return features[torch.tensor(indices).argsort()]

    def _predict_labels(self, model: Model, notes: Sequence[Note]) -> list[str]:
        with torch.no_grad():
            logits = get_output_layer(model)(self._compute_features(model, notes))
        return [self._corpus.labels[index] for index in logits.argmax(dim=-1).tolist()]

    def _save_model(self, model: Model, directory: str) -> None:
        model.config.text_column = self._corpus.text_column  # read by `--backend hf`
        with suppress_library_output():
            model.save_pretrained(directory)
            self._encoder.tokenizer.save_pretrained(directory)
