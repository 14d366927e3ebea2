"""Computes the log-likelihoods of continuations, with shared prefixes or without."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch

from .token_tree import TokenTree
from .tree_model import TreeModel


class Continuation(NamedTuple):
    """The tokens to score, and the tokens that precede them."""

    context: list[int]
    targets: list[int]

    @property
    def input_tokens(self) -> list[int]:
        """The tokens that the model receives. Nothing is predicted from the last target."""
        return self.context + self.targets[:-1]

    @property
    def output_positions(self) -> range:
        """The position whose logits predict each target."""
        return range(len(self.context) - 1, len(self.context) - 1 + len(self.targets))


class _Prediction(NamedTuple):
    """One term of a continuation's log-likelihood."""

    continuation_index: int
    logits_row: int
    target: int


def score_with_tree(
    tree_model: TreeModel, continuations: Sequence[Continuation], tokens_per_pass: int
) -> list[float]:
    """Return each log-likelihood. A prefix that continuations share is computed once."""
    tree = TokenTree([continuation.input_tokens for continuation in continuations])
    targets_by_node: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for index, (continuation, path) in enumerate(zip(continuations, tree.paths, strict=True)):
        for position, target in zip(
            continuation.output_positions, continuation.targets, strict=True
        ):
            targets_by_node[path[position]].append((index, target))
    totals = [0.0] * len(continuations)
    for tree_pass in tree_model.run_tree(tree, sorted(targets_by_node), tokens_per_pass):
        predictions = [
            _Prediction(index, row, target)
            for row, node in enumerate(tree_pass.output_nodes)
            for index, target in targets_by_node[node]
        ]
        _add_log_probabilities(totals, tree_pass.logits, predictions)
    return totals


def score_with_padding(
    model: Any, continuations: Sequence[Continuation], tokens_per_pass: int
) -> list[float]:
    """Return each log-likelihood, for any causal model. Only equal inputs are computed once."""
    indices_by_input: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, continuation in enumerate(continuations):
        indices_by_input[tuple(continuation.input_tokens)].append(index)
    totals = [0.0] * len(continuations)
    for inputs in _group_by_length(list(indices_by_input), tokens_per_pass):
        # No token of a causal model sees the padding on its right, so no mask is needed.
        tensors = [torch.tensor(tokens, device=model.device) for tokens in inputs]
        input_ids = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)
        logits = model(input_ids=input_ids, use_cache=False).logits
        for tokens, sequence_logits in zip(inputs, logits, strict=True):
            for index in indices_by_input[tokens]:
                continuation = continuations[index]
                predictions = [
                    _Prediction(index, row, target)
                    for row, target in enumerate(continuation.targets)
                ]
                first_position = continuation.output_positions.start
                output_logits = sequence_logits[first_position : len(tokens)]
                _add_log_probabilities(totals, output_logits, predictions)
    return totals


def _group_by_length(
    inputs: list[tuple[int, ...]], tokens_per_pass: int
) -> Iterator[list[tuple[int, ...]]]:
    inputs = sorted(inputs, key=len, reverse=True)
    while inputs:
        row_count = max(tokens_per_pass // len(inputs[0]), 1)
        yield inputs[:row_count]
        inputs = inputs[row_count:]


def _add_log_probabilities(
    totals: list[float], logits: torch.Tensor, predictions: Sequence[_Prediction]
) -> None:
    rows = [prediction.logits_row for prediction in predictions]
    targets = [prediction.target for prediction in predictions]
    values = logits.log_softmax(dim=-1, dtype=torch.float32)[rows, targets].tolist()
    for prediction, value in zip(predictions, values, strict=True):
        totals[prediction.continuation_index] += value
