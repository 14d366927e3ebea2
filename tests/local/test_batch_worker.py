"""The parts of the `hf` backend that need no torch: the batch queue and the prefix tree."""

import asyncio
import sys

import pytest
from harness.backends.hf.token_tree import TokenTree
from harness.backends.hf.worker import BatchWorker
from hypothesis import given, strategies

import harness


class EchoEngine:
    """Runs out of memory if a batch has more than `capacity` characters."""

    def __init__(self, capacity):
        self.capacity = capacity
        self.batches = []

    def encode_request(self, request):
        if not request.prompt:
            raise harness.Refused("empty prompt")
        return request.prompt

    def get_sort_key(self, text):
        return len(text)

    def run_batch(self, texts, batch_size):
        if sum(map(len, texts)) > self.capacity:
            raise MemoryError
        self.batches.append(texts)
        for index, text in enumerate(texts):
            yield {index: harness.Reply(text=text)}


def submit_prompts(engine, batch_size, prompts):
    worker = BatchWorker(engine, batch_size, lambda error: isinstance(error, MemoryError))
    requests = [harness.Request(messages=[{"role": "user", "content": text}]) for text in prompts]

    async def gather_results():
        return await asyncio.gather(*map(worker.submit_request, requests), return_exceptions=True)

    return asyncio.run(gather_results())


def test_batch_is_halved_until_it_fits_in_memory():
    engine = EchoEngine(capacity=2)

    replies = submit_prompts(engine, 8, "abcdefgh")

    assert [reply.text for reply in replies] == list("abcdefgh")
    assert max(map(len, engine.batches)) <= 2


def test_request_that_fails_does_not_affect_the_others():
    results = submit_prompts(EchoEngine(capacity=3), 4, ["a", "too long", "", "bb"])

    expected_types = [harness.Reply, harness.Blocked, harness.Refused, harness.Reply]
    assert list(map(type, results)) == expected_types


@given(strategies.lists(strategies.lists(strategies.integers(0, 2), max_size=5), max_size=8))
def test_tree_has_one_node_per_prefix_and_nodes_see_only_their_paths(sequences):
    tree = TokenTree(sequences)

    prefixes = {tuple(each[: index + 1]) for each in sequences for index in range(len(each))}
    assert len(tree.tokens) == len(prefixes)
    for sequence, path in zip(sequences, tree.paths, strict=True):
        assert [tree.tokens[node] for node in path] == sequence
        for position, node in enumerate(path):
            visible = [key for key, end in enumerate(tree.subtree_ends) if key <= node < end]
            assert visible == path[: position + 1]
            assert tree.positions[node] == position


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)

    with pytest.raises(harness.InputError, match="needs the 'hf' extra"):
        harness.run("tariff", backend="hf", model="any")
