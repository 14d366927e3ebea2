"""A bag-of-words softmax classifier over mean word embeddings, trained by gradient descent."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness import LinearCongruentialGenerator

type FloatArray = NDArray[np.floating]
type IndexArray = NDArray[np.intp]
type EncodedTexts = Sequence[Sequence[int]]  # the vocabulary indices of each text's words

CHUNK_SIZE = 256  # rows of one `BagOfWords`, unless a batch size is given
_HEAD_SCALE = 0.2
_MAX_EXACT_SOFTMAX_SIZE = 256
_CLASS_SAMPLE_SIZE = 64
_FREQUENCY_EXPONENT = 0.75


def initialize_embeddings(seed: int, word_count: int, dimension: int, scale: float) -> FloatArray:
    """Return approximately normal values: the centred sum of three uniform draws, times `scale`."""
    draws = _draw_uniform_array(seed, word_count * dimension * 3).reshape(word_count, dimension, 3)
    return (draws[..., 0] + draws[..., 1] + draws[..., 2] - 1.5) * scale


def initialize_head(seed: int, class_count: int, dimension: int) -> FloatArray:
    """Return the weights of a linear head, uniformly distributed around 0."""
    draws = _draw_uniform_array(seed, class_count * dimension).reshape(class_count, dimension)
    return (draws - 0.5) * _HEAD_SCALE


def _draw_uniform_array(seed: int, size: int) -> FloatArray:
    generator = LinearCongruentialGenerator(seed)
    return np.fromiter(iter(generator.draw_uniform, None), float, size)


class BagOfWords(NamedTuple):
    """A chunk of examples, as a dense matrix over only the words that occur in the chunk.

    Attributes:
        word_indices: The vocabulary index of each column of `weights`.
        weights: The relative word frequencies, with one row per example.
        targets: The class index of each example.
    """

    word_indices: IndexArray
    weights: FloatArray
    targets: IndexArray


class _WordCounts(NamedTuple):
    word_indices: IndexArray  # the vocabulary index of each column of `matrix`
    token_rows: IndexArray  # the row of `matrix` for each token
    token_columns: IndexArray  # the column of `matrix` for each token
    matrix: FloatArray


def _count_words(texts: EncodedTexts, dtype: DTypeLike) -> _WordCounts:
    tokens = np.fromiter(chain.from_iterable(texts), np.intp)
    word_indices, token_columns = np.unique(tokens, return_inverse=True)
    token_rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    flat_indices = token_rows * len(word_indices) + token_columns
    flat_counts = np.bincount(flat_indices, minlength=len(texts) * len(word_indices))
    matrix = flat_counts.reshape(len(texts), len(word_indices)).astype(dtype)
    return _WordCounts(word_indices, token_rows, token_columns, matrix)


def _normalize_rows(matrix: FloatArray) -> FloatArray:
    return np.asarray(matrix / matrix.sum(axis=1, keepdims=True))


def build_labelled_chunks(
    texts: EncodedTexts, class_indices: Sequence[int], chunk_size: int, dtype: DTypeLike
) -> Iterator[BagOfWords]:
    """Yield one example per text, whose target is the text's class."""
    for start in range(0, len(texts), chunk_size):
        end = start + chunk_size
        counts = _count_words(texts[start:end], dtype)
        targets = np.array(class_indices[start:end], dtype=np.intp)
        yield BagOfWords(counts.word_indices, _normalize_rows(counts.matrix), targets)


def build_masked_chunks(texts: EncodedTexts, dtype: DTypeLike) -> Iterator[BagOfWords]:
    """Yield one example per token: the input is its text without it, and the target is its word."""
    start = 0
    token_count = 0
    for end, text in enumerate(texts, 1):
        token_count += len(text)
        if token_count >= CHUNK_SIZE or end == len(texts):
            yield _mask_tokens(texts[start:end], dtype)
            start = end
            token_count = 0


def _mask_tokens(texts: EncodedTexts, dtype: DTypeLike) -> BagOfWords:
    counts = _count_words(texts, dtype)
    context_counts = counts.matrix[counts.token_rows]
    context_counts[np.arange(len(context_counts)), counts.token_columns] -= 1
    targets = counts.word_indices[counts.token_columns]
    return BagOfWords(counts.word_indices, _normalize_rows(context_counts), targets)


class ClassSampler:
    """Samples the classes from which a softmax's denominator is estimated without bias.

    A frequent class contributes more to the denominator, so it is sampled more often. If there are
    few classes, all are sampled, and the softmax is exact.

    Args:
        class_counts: The number of training examples of each class.
        seed: The seed of the samples.
    """

    def __init__(self, class_counts: IndexArray, seed: int) -> None:
        self._generator = np.random.default_rng(abs(seed))
        self._probabilities = np.ones(len(class_counts))
        if len(class_counts) > _MAX_EXACT_SOFTMAX_SIZE:
            weights = class_counts**_FREQUENCY_EXPONENT
            self._probabilities = np.minimum(_CLASS_SAMPLE_SIZE * weights / weights.sum(), 1)

    def sample_classes(self, targets: IndexArray) -> tuple[IndexArray, FloatArray]:
        """Return sorted class indices that include `targets`, and an offset for each one's logit.

        The offset divides the class's term of the denominator by its sampling probability.
        """
        probabilities = self._probabilities.copy()
        probabilities[targets] = 1
        class_indices = np.flatnonzero(self._generator.random(len(probabilities)) < probabilities)
        return class_indices, -np.log(probabilities[class_indices])


class SoftmaxClassifier:
    """`softmax(W h + b)`, where `h` is the weighted mean of an example's word embeddings.

    The bias `b` is the last column of `head`. The embeddings are augmented with a column of ones
    to match. Both arguments are copied.
    """

    def __init__(self, embeddings: FloatArray, head: FloatArray) -> None:
        dtype = embeddings.dtype
        ones = np.ones(len(embeddings))
        self._augmented_embeddings = np.column_stack([embeddings, ones]).astype(dtype)
        self.embeddings = self._augmented_embeddings[:, :-1]
        self.head = np.column_stack([head, np.zeros(len(head))]).astype(dtype)

    def train_on_chunk(
        self, chunk: BagOfWords, learning_rate: float, batch_size: int, epoch_count: int = 1
    ) -> None:
        """Take a gradient step on the mean cross-entropy of each `batch_size` rows of `chunk`."""
        self._train_with_head(self.head, chunk, learning_rate, batch_size, epoch_count)

    def train_with_sampled_softmax(
        self, chunk: BagOfWords, learning_rate: float, batch_size: int, sampler: ClassSampler
    ) -> None:
        """Like `train_on_chunk`, but compute only the logits of the classes from `sampler`."""
        class_indices, logit_offsets = sampler.sample_classes(chunk.targets)
        head = self.head[class_indices]
        head[:, -1] += logit_offsets
        head_chunk = chunk._replace(targets=class_indices.searchsorted(chunk.targets))
        self._train_with_head(head, head_chunk, learning_rate, batch_size)
        head[:, -1] -= logit_offsets
        self.head[class_indices] = head

    def _train_with_head(
        self,
        head: FloatArray,
        chunk: BagOfWords,
        learning_rate: float,
        batch_size: int,
        epoch_count: int = 1,
    ) -> None:
        embeddings = self._augmented_embeddings.take(chunk.word_indices, axis=0)
        bias_column = embeddings[:, -1]
        batches = [
            (chunk.weights[start : start + batch_size], chunk.targets[start : start + batch_size])
            for start in range(0, len(chunk.targets), batch_size)
        ]
        for weights, targets in batches * epoch_count:
            mean_embeddings = weights.dot(embeddings)
            gradient = _compute_logit_gradient(head, mean_embeddings, targets, learning_rate)
            embeddings -= weights.T.dot(gradient.T.dot(head))
            bias_column.fill(1)
            head -= gradient.dot(mean_embeddings)
        self._augmented_embeddings[chunk.word_indices] = embeddings

    def train_head(
        self, mean_embeddings: FloatArray, targets: IndexArray, learning_rate: float
    ) -> None:
        """Take one gradient step that leaves the embeddings unchanged."""
        gradient = _compute_logit_gradient(self.head, mean_embeddings, targets, learning_rate)
        self.head -= gradient.dot(mean_embeddings)

    def compute_mean_embeddings(self, chunk: BagOfWords) -> FloatArray:
        return np.asarray(chunk.weights @ self._augmented_embeddings[chunk.word_indices])

    def compute_logits(self, chunk: BagOfWords) -> FloatArray:
        return np.asarray(self.compute_mean_embeddings(chunk) @ self.head.T)

    def predict_classes(self, chunks: Sequence[BagOfWords]) -> IndexArray:
        return np.concatenate([self.compute_logits(chunk).argmax(axis=1) for chunk in chunks])

    def compute_loss(self, chunk: BagOfWords) -> float:
        """Return the mean cross-entropy of `chunk`."""
        logits = self.compute_logits(chunk)
        target_logits = logits[np.arange(len(logits)), chunk.targets]
        return float(np.mean(np.logaddexp.reduce(logits, axis=1) - target_logits))


def _compute_logit_gradient(
    head: FloatArray, mean_embeddings: FloatArray, targets: IndexArray, learning_rate: float
) -> FloatArray:
    """Return the gradient of the logits times `learning_rate`, with one column per example."""
    example_count = len(targets)
    step_size = learning_rate / example_count
    # NumPy reduces and broadcasts much faster if the longer axis is contiguous in memory.
    if len(head) > example_count:
        gradient = mean_embeddings.dot(head.T).T
    else:
        gradient = head.dot(mean_embeddings.T)
    gradient -= np.maximum.reduce(gradient)
    np.exp(gradient, gradient)
    gradient *= step_size / np.add.reduce(gradient)
    gradient[targets, np.arange(example_count)] -= step_size
    return np.asarray(gradient)
