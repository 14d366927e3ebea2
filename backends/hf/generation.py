"""Generates batches of replies, with shared prefixes or without."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from transformers import Cache, DynamicCache, DynamicLayer, GenerationConfig

from .sampling import Completion, sample_next_tokens
from .token_tree import TokenTree
from .tree_model import TreeModel

_CACHE_GROWTH_TOKENS = 64


class _BufferedLayer(DynamicLayer):  # type: ignore[misc]
    """A cache layer with spare capacity, so that a step does not copy all earlier states."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, length: int) -> None:
        super().__init__()
        self.is_initialized = True
        self._set_buffers([keys, values], length)

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Append the states of one token for each row."""
        length = self.get_seq_length()
        buffers = self._buffers
        if length == buffers[0].shape[2]:
            padding = (0, 0, 0, _CACHE_GROWTH_TOKENS)
            buffers = [torch.nn.functional.pad(buffer, padding) for buffer in buffers]
        self._set_buffers(buffers, length + 1)
        self.keys[:, :, length:] = key_states
        self.values[:, :, length:] = value_states
        return self.keys, self.values

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        """Keep the rows at `indices`. Only a row whose index changes is copied."""
        [changed_rows] = torch.where(indices != torch.arange(len(indices)))
        for buffer in self._buffers:
            buffer[changed_rows] = buffer[indices[changed_rows]]
        buffers = [buffer[: len(indices)] for buffer in self._buffers]
        self._set_buffers(buffers, self.get_seq_length())

    def _set_buffers(self, buffers: list[torch.Tensor], length: int) -> None:
        self._buffers = buffers
        self.keys = buffers[0][:, :, :length]
        self.values = buffers[1][:, :, :length]


def generate_with_tree(
    tree_model: TreeModel, completions: Sequence[Completion], tokens_per_pass: int
) -> Iterator[None]:
    """Finish `completions`, and yield after each token. A shared prefix is computed once."""
    model = tree_model.model
    active = list(completions)
    # Each row computes its prompt's last token itself, in the first step.
    prefixes = [completion.prompt.tokens[:-1] for completion in active]
    cache = _prefill_cache(tree_model, prefixes, tokens_per_pass)
    tokens = torch.tensor([[each.prompt.tokens[-1]] for each in active], device=model.device)
    positions = torch.tensor([[len(prefix)] for prefix in prefixes], device=model.device)
    while active:
        key_indices = torch.arange(cache.get_seq_length() + 1, device=model.device)
        result = model(
            input_ids=tokens,
            position_ids=positions,
            attention_mask=key_indices >= cache.get_seq_length() - positions,  # hides the padding
            cache=cache,
            use_cache=True,
        )
        next_tokens = sample_next_tokens(active, result.logits[:, -1])
        yield
        rows = _list_unfinished_rows(active)
        if len(rows) < len(active):
            cache.batch_select_indices(torch.tensor(rows, dtype=torch.long))
        active = [active[row] for row in rows]
        tokens = tokens.new_tensor([[next_tokens[row]] for row in rows])
        positions = positions[rows] + 1


def generate_without_padding(model: Any, completions: Sequence[Completion]) -> Iterator[None]:
    """Finish `completions` with any causal model, and yield after each batch.

    A batch has prompts of one length, because padding changes the output of some architectures.
    """
    for _, group in groupby(completions, key=_get_lengths):
        _generate_batch(model, list(group))
        yield


def _prefill_cache(tree_model: TreeModel, prefixes: list[list[int]], tokens_per_pass: int) -> Any:
    """Return a cache with a row for each prefix, padded on the left."""
    tree = TokenTree(prefixes)
    if not tree.tokens:
        return DynamicCache()
    length = max(map(len, prefixes))
    spare_nodes = [0] * _CACHE_GROWTH_TOKENS
    padded_paths = [[0] * (length - len(path)) + path + spare_nodes for path in tree.paths]
    nodes = torch.tensor(padded_paths, device=tree_model.model.device)
    layers = [
        _BufferedLayer(_gather_rows(keys, nodes), _gather_rows(values, nodes), length)
        for keys, values in tree_model.compute_node_states(tree, tokens_per_pass)
    ]
    return Cache(layers=layers)


def _gather_rows(states: torch.Tensor, nodes: torch.Tensor) -> torch.Tensor:
    return states[0][:, nodes].transpose(0, 1)


def _list_unfinished_rows(completions: Sequence[Completion]) -> list[int]:
    """Remove each finished row by moving the last row to its index, which moves few rows."""
    rows = list(range(len(completions)))
    for row in reversed(range(len(completions))):
        if completions[row].finish_reason:
            rows[row] = rows[-1]
            rows.pop()
    return rows


def _get_lengths(completion: Completion) -> tuple[int, int]:
    return len(completion.prompt.tokens), completion.prompt.max_tokens


def _generate_batch(model: Any, completions: list[Completion]) -> None:
    def select_next_tokens(input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = _list_unfinished_rows(completions)
        forced_scores = torch.zeros_like(scores)
        if rows:
            tokens = sample_next_tokens([completions[row] for row in rows], scores[rows])
            forced_scores[rows, tokens] = 1
        return forced_scores

    def list_finished_flags(input_ids: torch.Tensor, scores: Any, **kwargs: Any) -> torch.Tensor:
        flags = [completion.finish_reason is not None for completion in completions]
        return torch.tensor(flags, device=input_ids.device)

    input_ids = torch.tensor([each.prompt.tokens for each in completions], device=model.device)
    model.generate(
        input_ids,
        attention_mask=torch.ones_like(input_ids),
        generation_config=GenerationConfig(max_new_tokens=completions[0].prompt.max_tokens),
        logits_processor=[select_next_tokens],
        stopping_criteria=[list_finished_flags],
    )
