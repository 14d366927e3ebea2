"""The four methods that classify with word embeddings, and the pretraining of those embeddings."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, cycle, islice
from math import ceil, log

import numpy as np
from threadpoolctl import ThreadpoolController

from harness import InputError

from ..field_notes import Note
from .corpus import Corpus
from .methods import FROZEN_METHODS, RANDOM_METHODS, Classifier, DivergenceError, Method
from .model import (
    CHUNK_SIZE,
    BagOfWords,
    ClassSampler,
    FloatArray,
    SoftmaxClassifier,
    build_labelled_chunks,
    build_masked_chunks,
    initialize_embeddings,
    initialize_head,
)
from .options import Options

_MIN_DOCUMENT_FREQUENCY = 2
_MIN_PRETRAINING_TEXT_LENGTH = 3
_MASKED_EVALUATION_TEXT_COUNT = 300

_EMBEDDING_SCALE = 0.5
_PRETRAINING_HEAD_SCALE = 0.3
_PRETRAINING_HEAD_SEED_OFFSET = 7
_CLASSIFIER_HEAD_SEED_OFFSET = 30
_RANDOM_EMBEDDING_SEED_OFFSET = 900

# Training has diverged if the loss exceeds this multiple of a uniform prediction's, plus a margin.
_DIVERGENCE_FACTOR = 3
_DIVERGENCE_MARGIN = 10
_MAX_ATTEMPT_COUNT = 5

_WORK_PER_PRETRAINING_STEP = 3  # the unit of work is a classifier's step


class EmbeddingTrainer:
    """The `Trainer` of word embeddings.

    Attributes:
        pretrained_embeddings: One row per vocabulary word, set by `pretrain_model`.

    Raises:
        InputError: No text is long enough to pretrain on.
    """

    weights_hash = ""
    methods_after_pretraining: Collection[Method] = (Method.PRETRAINED_FROZEN, Method.FINE_TUNED)
    pretrained_embeddings: FloatArray

    def __init__(
        self, corpus: Corpus, options: Options, record_work: Callable[[float], None]
    ) -> None:
        self._record_work = record_work
        self._corpus = corpus
        self._options = options
        tokenized_texts = [corpus.tokenize(text) for text in corpus.pretraining_texts]
        self._vocabulary = _build_vocabulary(tokenized_texts, options.vocabulary)
        self._pretraining_texts = self._encode_pretraining_texts(tokenized_texts)
        tokens = list(chain.from_iterable(self._pretraining_texts))
        self._word_counts = np.bincount(tokens, minlength=len(self._vocabulary))
        self._most_frequent_word = int(self._word_counts.argmax())
        self._work_per_position = _WORK_PER_PRETRAINING_STEP / options.pretrain_batch
        # The matrices are so small that more threads only wait for each other.
        self._limit_threads = partial(ThreadpoolController().limit, limits=1, user_api="blas")
        # The training runs share these results.
        self._get_encoded_text = cache(self._encode_text)
        self._get_random_embeddings = cache(self._generate_random_embeddings)
        self._get_prediction_chunks = cache(partial(self._build_chunks, chunk_size=CHUNK_SIZE))

    def estimate_pretraining_work(self) -> float:
        options = self._options
        position_count = options.pretrain_passes * sum(map(len, self._pretraining_texts))
        return min(position_count, options.pretrain_positions) * self._work_per_position

    def estimate_work(self, method: Method, note_count: int, prediction_count: int) -> float:
        return self._options.compute_step_count(note_count)

    def _encode_words(self, words: Iterable[str]) -> list[int]:
        return [self._vocabulary[word] for word in words if word in self._vocabulary]

    def _encode_pretraining_texts(self, tokenized_texts: list[list[str]]) -> list[list[int]]:
        encoded_texts = map(self._encode_words, tokenized_texts)
        usable_texts = [text for text in encoded_texts if len(text) >= _MIN_PRETRAINING_TEXT_LENGTH]
        if not usable_texts:
            raise InputError(
                f"cannot pretrain: no text contains {_MIN_PRETRAINING_TEXT_LENGTH} words "
                f"of the vocabulary (size {len(self._vocabulary)})"
            )
        return usable_texts

    def _encode_text(self, text: str) -> list[int]:
        """Encode `text`. One without any vocabulary word is encoded as the most frequent word."""
        return self._encode_words(self._corpus.tokenize(text)) or [self._most_frequent_word]

    def _build_chunks(self, notes: Sequence[Note], chunk_size: int) -> list[BagOfWords]:
        index_by_label = {label: index for index, label in enumerate(self._corpus.labels)}
        encoded_texts = [self._get_encoded_text(note.text) for note in notes]
        class_indices = [index_by_label[note.label] for note in notes]
        dtype = self._options.precision
        return list(build_labelled_chunks(encoded_texts, class_indices, chunk_size, dtype))

    def _generate_random_embeddings(self, seed_offset: int, scale: float) -> FloatArray:
        options = self._options
        seed = options.seed + seed_offset
        embeddings = initialize_embeddings(seed, len(self._vocabulary), options.dimension, scale)
        return embeddings.astype(options.precision)

    def _train_with_backoff(
        self, stage_name: str, rate_name: str, train_model: Callable[[float], SoftmaxClassifier]
    ) -> SoftmaxClassifier:
        """Call `train_model` with a learning rate. A default rate is halved while it diverges."""
        rate = getattr(self._options, rate_name)
        attempt_count = 1 if rate_name in self._options.model_fields_set else _MAX_ATTEMPT_COUNT
        for attempt_index in range(attempt_count):
            with self._limit_threads(), suppress(DivergenceError):
                return train_model(rate / 2**attempt_index)
        raise InputError(f"{stage_name} diverged: lower -p {rate_name}={rate:g}")

    def pretrain_model(self) -> dict[str, float]:
        """Train a model to predict each word of a text from the text's other words."""
        texts = self._pretraining_texts[:_MASKED_EVALUATION_TEXT_COUNT]
        evaluation_chunks = list(build_masked_chunks(texts, self._options.precision))
        train_model = partial(self._fit_masked_model, evaluation_chunks[0])
        model = self._train_with_backoff("pretraining", "pretrain_rate", train_model)
        self.pretrained_embeddings = model.embeddings
        return self._evaluate_pretraining(model, evaluation_chunks)

    def _fit_masked_model(
        self, evaluation_chunk: BagOfWords, learning_rate: float
    ) -> SoftmaxClassifier:
        options = self._options
        embeddings = self._get_random_embeddings(0, _EMBEDDING_SCALE)
        head = self._get_random_embeddings(_PRETRAINING_HEAD_SEED_OFFSET, _PRETRAINING_HEAD_SCALE)
        model = SoftmaxClassifier(embeddings, head)
        sampler = ClassSampler(self._word_counts, options.seed)
        epochs = (
            build_masked_chunks(self._pretraining_texts, options.precision)
            for _ in range(options.pretrain_passes)
        )
        position_count = 0
        for chunk in chain.from_iterable(epochs):
            batch_size = _compute_batch_size(len(chunk.targets), options.pretrain_batch)
            # Scale the rate with the batch size, so that every position has the same weight.
            batch_rate = learning_rate * batch_size / min(options.pretrain_batch, CHUNK_SIZE)
            model.train_with_sampled_softmax(chunk, batch_rate, batch_size, sampler)
            position_count += len(chunk.targets)
            self._record_work(len(chunk.targets) * self._work_per_position)
            if position_count >= options.pretrain_positions:
                break
        _check_convergence(model, evaluation_chunk)
        return model

    def _evaluate_pretraining(
        self, model: SoftmaxClassifier, chunks: list[BagOfWords]
    ) -> dict[str, float]:
        masked_words = np.concatenate([chunk.targets for chunk in chunks])
        baseline_accuracy = np.mean(masked_words == self._most_frequent_word)
        accuracy = np.mean(masked_words == model.predict_classes(chunks))
        return {
            "pool_notes": len(self._pretraining_texts),
            "vocabulary": len(self._vocabulary),
            "masked_baseline": round(float(baseline_accuracy), 4),
            "masked_accuracy": round(float(accuracy), 4),
        }

    def train_classifier(
        self, method: Method, notes: Sequence[Note], run_number: int
    ) -> Classifier:
        train_model = partial(self._fit_classifier, method, notes, run_number)
        model = self._train_with_backoff("training", "rate", train_model)
        parameter_count = model.head.size
        if method not in FROZEN_METHODS:
            parameter_count += model.embeddings.size
        return Classifier(partial(self._predict_labels, model), parameter_count)

    def _initialize_classifier(self, method: Method, run_number: int) -> SoftmaxClassifier:
        if method in RANDOM_METHODS:
            seed_offset = _RANDOM_EMBEDDING_SEED_OFFSET + run_number
            embeddings = self._get_random_embeddings(seed_offset, _EMBEDDING_SCALE)
        else:
            embeddings = self.pretrained_embeddings
        head_seed = self._options.seed + _CLASSIFIER_HEAD_SEED_OFFSET + run_number
        head = initialize_head(head_seed, len(self._corpus.labels), self._options.dimension)
        return SoftmaxClassifier(embeddings, head)

    def _fit_classifier(
        self, method: Method, notes: Sequence[Note], run_number: int, learning_rate: float
    ) -> SoftmaxClassifier:
        model = self._initialize_classifier(method, run_number)
        batch_size = min(self._options.batch, len(notes))
        batches = self._build_chunks(notes, batch_size)
        step_count = self._options.compute_step_count(len(notes))
        # Scale the rate of a smaller final batch, so that every note has the same weight.
        rates = [learning_rate * len(batch.targets) / batch_size for batch in batches]
        batch_indices = islice(cycle(range(len(batches))), step_count)
        if method in FROZEN_METHODS:
            mean_embeddings = [model.compute_mean_embeddings(batch) for batch in batches]
            for index in batch_indices:
                model.train_head(mean_embeddings[index], batches[index].targets, rates[index])
        elif len(batches) == 1:  # one call gathers the embeddings only once
            model.train_on_chunk(batches[0], rates[0], batch_size, epoch_count=step_count)
        else:
            for index in batch_indices:
                model.train_on_chunk(batches[index], rates[index], batch_size)
        _check_convergence(model, batches[0])
        return model

    def _predict_labels(self, model: SoftmaxClassifier, notes: Sequence[Note]) -> list[str]:
        with self._limit_threads():
            class_indices = model.predict_classes(self._get_prediction_chunks(tuple(notes)))
        return [self._corpus.labels[index] for index in class_indices.tolist()]


def _build_vocabulary(tokenized_texts: list[list[str]], max_size: int) -> dict[str, int]:
    """Map the words with the highest document frequency to indices, in alphabetical order."""
    document_frequencies: Counter[str] = Counter()
    for words in tokenized_texts:
        # Unlike a set, a dict keeps the order, which breaks ties in `most_common`.
        document_frequencies.update(dict.fromkeys(words, 1))
    frequent_words = sorted(
        word
        for word, frequency in document_frequencies.most_common(max_size)
        if frequency >= _MIN_DOCUMENT_FREQUENCY
    )
    if not frequent_words:
        raise InputError(
            "cannot pretrain: the vocabulary is empty, because no word occurs in "
            f"{_MIN_DOCUMENT_FREQUENCY} or more texts"
        )
    return {word: index for index, word in enumerate(frequent_words)}


def _compute_batch_size(example_count: int, min_batch_size: int) -> int:
    """Spread the remainder over the batches, because a step on a few examples can diverge."""
    batch_count = max(example_count // min_batch_size, 1)
    return ceil(example_count / batch_count)


def _check_convergence(model: SoftmaxClassifier, chunk: BagOfWords) -> None:
    max_loss = _DIVERGENCE_FACTOR * log(len(model.head)) + _DIVERGENCE_MARGIN
    if not (np.isfinite(model.embeddings).all() and model.compute_loss(chunk) < max_loss):
        raise DivergenceError
