"""Merges token sequences into a prefix tree, so that the model computes each prefix once."""

from collections.abc import Sequence


class TokenTree:
    """A prefix tree whose nodes are numbered in depth-first order.

    Node `a` is node `b` or one of its ancestors exactly if `a <= b < subtree_ends[a]`.

    Attributes:
        tokens: Each node's token.
        positions: Each node's depth, which is its position in its sequences.
        subtree_ends: The first node after each node's descendants.
        paths: The nodes of each sequence, in the order of `sequences`.
    """

    def __init__(self, sequences: Sequence[list[int]]) -> None:
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.subtree_ends: list[int] = []
        self.paths: list[list[int]] = [[] for _ in sequences]
        previous_sequence: list[int] = []
        path: list[int] = []
        for index in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = sequences[index]
            shared_count = count_common_prefix(previous_sequence, sequence)
            self._close_subtrees(path[shared_count:])
            path = path[:shared_count] + self._add_nodes(sequence, shared_count)
            self.paths[index] = path
            previous_sequence = sequence
        self._close_subtrees(path)

    def _add_nodes(self, sequence: list[int], start_position: int) -> list[int]:
        first_node = len(self.tokens)
        self.tokens += sequence[start_position:]
        self.positions += range(start_position, len(sequence))
        self.subtree_ends += [0] * (len(sequence) - start_position)
        return list(range(first_node, len(self.tokens)))

    def _close_subtrees(self, nodes: list[int]) -> None:
        for node in nodes:
            self.subtree_ends[node] = len(self.tokens)


def count_common_prefix(first: Sequence[int], second: Sequence[int]) -> int:
    """Return the number of leading tokens that both sequences have."""
    for index, (first_token, second_token) in enumerate(zip(first, second, strict=False)):
        if first_token != second_token:
            return index
    return min(len(first), len(second))
