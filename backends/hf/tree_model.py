"""Runs a transformer over a `TokenTree`, with a mask under which a node sees only its ancestors."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from transformers import DynamicCache

from .token_tree import TokenTree, count_common_prefix

# In these architectures tokens interact only through attention, which follows the given mask and
# positions. The tests compare each of them with a plain forward pass.
TREE_MODEL_TYPES = frozenset(
    {
        "cohere",
        "gemma",
        "gemma2",
        "gemma3_text",
        "gpt2",
        "gpt_neox",
        "granite",
        "llama",
        "mistral",
        "mixtral",
        "olmo",
        "olmo2",
        "olmo3",
        "phi",
        "phi3",
        "qwen2",
        "qwen2_moe",
        "qwen3",
        "qwen3_moe",
        "smollm3",
        "stablelm",
        "starcoder2",
    }
)

# The keys and the values of each layer, each of the shape (batch, heads, tokens, head size).
type States = list[tuple[torch.Tensor, torch.Tensor]]
_TOKEN_DIMENSION = 2


class TreePass(NamedTuple):
    """The result of one forward pass.

    Attributes:
        nodes: The nodes that it computed.
        output_nodes: Those of them whose logits were requested.
        logits: A row for each of `output_nodes`.
        states: The states of the ancestors of the first node, followed by those of `nodes`.
    """

    nodes: range
    output_nodes: Sequence[int]
    logits: torch.Tensor
    states: States


class TreeModel:
    """A model that computes prefix trees, and keeps the last sequence's states for the next tree.

    Attributes:
        model: The causal language model.
        max_length: The length of the longest sequence that may be part of a tree.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.max_length = _get_max_tree_length(model.config)
        self._cached_tokens: list[int] = []
        self._cached_states: States = []

    def run_tree(
        self, tree: TokenTree, output_nodes: Sequence[int], tokens_per_pass: int
    ) -> Iterator[TreePass]:
        """Compute the nodes in order, with logits for the sorted `output_nodes`."""
        subtree_ends = torch.tensor(tree.subtree_ends)
        positions = torch.tensor(tree.positions)
        first_node = self._count_cached_nodes(tree, output_nodes)
        key_nodes = torch.arange(first_node)
        states = select_states(self._cached_states, key_nodes)
        for start in range(first_node, len(tree.tokens), tokens_per_pass):
            nodes = range(start, min(start + tokens_per_pass, len(tree.tokens)))
            # In depth-first order, no later node sees an earlier one that `start` does not see.
            [ancestor_indices] = torch.where(subtree_ends[key_nodes] > start)
            cache = DynamicCache(select_states(states, ancestor_indices))
            query_nodes = torch.arange(nodes.start, nodes.stop)
            key_nodes = torch.cat([key_nodes[ancestor_indices], query_nodes])
            outputs = output_nodes[
                bisect_left(output_nodes, nodes.start) : bisect_left(output_nodes, nodes.stop)
            ]
            result = self.model(
                input_ids=self._to_device([tree.tokens[nodes.start : nodes.stop]]),
                position_ids=self._to_device(positions[None, query_nodes]),
                attention_mask=self._build_mask(query_nodes, key_nodes, subtree_ends, positions),
                logits_to_keep=self._to_device([node - start for node in outputs]),
                cache=cache,
                use_cache=True,
            )
            states = [(layer.keys, layer.values) for layer in cache.layers]
            yield TreePass(nodes, outputs, result.logits[0], states)
        [path_indices] = torch.where(subtree_ends[key_nodes] == len(tree.tokens))
        self._cached_states = select_states(states, path_indices)
        self._cached_tokens = [tree.tokens[node] for node in key_nodes[path_indices].tolist()]

    def compute_node_states(self, tree: TokenTree, tokens_per_pass: int) -> States:
        """Return the states of all nodes, in order."""
        parts: list[States] = []
        for tree_pass in self.run_tree(tree, [], tokens_per_pass):
            # The first pass's ancestors are the cached nodes, which come first in the tree.
            node_count = len(tree_pass.nodes) if parts else tree_pass.nodes.stop
            parts.append(select_states(tree_pass.states, torch.arange(-node_count, 0)))
        return [_join_layer_states(layer_parts) for layer_parts in zip(*parts, strict=True)]

    def _count_cached_nodes(self, tree: TokenTree, output_nodes: Sequence[int]) -> int:
        """Count the first nodes whose states are cached and whose logits are not needed."""
        first_path = min(filter(None, tree.paths), key=lambda path: path[-1])
        # The path's last node is always computed, so that the cached nodes are its ancestors.
        first_tokens = tree.tokens[: len(first_path) - 1]
        cached_count = count_common_prefix(self._cached_tokens, first_tokens)
        return min(cached_count, output_nodes[0]) if output_nodes else cached_count

    def _build_mask(
        self,
        query_nodes: torch.Tensor,
        key_nodes: torch.Tensor,
        subtree_ends: torch.Tensor,
        positions: torch.Tensor,
    ) -> Any:
        queries = self._to_device(query_nodes[:, None])
        keys = self._to_device(key_nodes)
        is_visible = (keys <= queries) & (queries < self._to_device(subtree_ends[key_nodes]))
        full_mask = self._to_additive_mask(is_visible)
        window = getattr(self.model.config, "sliding_window", None)
        if not window:
            return full_mask
        window_starts = self._to_device(positions[query_nodes, None] - window)
        is_in_window = self._to_device(positions[key_nodes]) > window_starts
        sliding_mask = self._to_additive_mask(is_visible & is_in_window)
        if getattr(self.model.config, "layer_types", None):
            return {"full_attention": full_mask, "sliding_attention": sliding_mask}
        return sliding_mask

    def _to_additive_mask(self, is_visible: torch.Tensor) -> torch.Tensor:
        mask = torch.zeros_like(is_visible, dtype=self.model.dtype)
        return mask.masked_fill_(~is_visible, torch.finfo(mask.dtype).min)[None, None]

    def _to_device(self, integers: Any) -> torch.Tensor:
        return torch.as_tensor(integers, dtype=torch.long, device=self.model.device)


def select_states(states: States, indices: torch.Tensor) -> States:
    """Return copies of the states of the tokens at `indices`."""
    if not states or not len(indices):
        return []
    indices = indices.to(states[0][0].device)
    return [(keys[:, :, indices], values[:, :, indices]) for keys, values in states]


def _join_layer_states(
    parts: Sequence[tuple[torch.Tensor, torch.Tensor]],
) -> tuple[torch.Tensor, torch.Tensor]:
    keys, values = zip(*parts, strict=True)
    return torch.cat(keys, _TOKEN_DIMENSION), torch.cat(values, _TOKEN_DIMENSION)


def _get_max_tree_length(config: Any) -> float:
    if config.model_type not in TREE_MODEL_TYPES:
        return 0
    rope_parameters = getattr(config, "rope_parameters", None) or {}
    if rope_parameters.get("rope_type") == "longrope":
        # Beyond this length all positions are encoded differently, so prefixes are not equal.
        return int(rope_parameters["original_max_position_embeddings"])
    return math.inf
