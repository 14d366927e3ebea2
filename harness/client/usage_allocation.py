"""Divides the usage and cost of one request among its completions, preserving the totals."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from harness.backend import Reply, Usage
from harness.client.pricing import PriceTable


class AllocatedReply(NamedTuple):
    """A completion with its own part of the usage, and its part of the cost."""

    reply: Reply
    cost: float | None


def allocate_usage(
    completions: Sequence[Reply], cost: float | None, prices: PriceTable
) -> list[AllocatedReply]:
    """Give the input to the first completion, and divide the output in proportion to length.

    The first completion has the usage of the whole request, whose cost is `cost`.
    """
    total = completions[0].usage
    if total is None:
        return [AllocatedReply(completion, None) for completion in completions]
    weights = [_measure_output_length(completion) for completion in completions]
    output_counts = _split_count(total.output, weights)
    reasoning_counts = _split_count(total.reasoning, weights)
    input_cost = _compute_input_cost(total, cost or 0.0, prices)
    allocations = []
    for index, completion in enumerate(completions):
        counts = {"output": output_counts[index], "reasoning": reasoning_counts[index]}
        usage = (Usage() if index else total).model_copy(update={**counts, "cost_usd": None})
        own_cost = None
        if cost is not None:
            output_cost = (cost - input_cost) * weights[index] / sum(weights)
            own_cost = output_cost if index else input_cost + output_cost
        allocations.append(AllocatedReply(completion.model_copy(update={"usage": usage}), own_cost))
    return allocations


def _measure_output_length(reply: Reply) -> int:
    tool_call_length = len(repr(reply.tool_calls)) if reply.tool_calls else 0
    return max(len(reply.text) + len(reply.reasoning or "") + tool_call_length, 1)


def _split_count(total: int, weights: Sequence[int]) -> list[int]:
    """Return integers that are proportional to `weights` and whose sum is `total`."""
    total_weight = sum(weights)
    bounds = [total * weight // total_weight for weight in accumulate(weights, initial=0)]
    return [end - start for start, end in pairwise(bounds)]


def _compute_input_cost(usage: Usage, cost: float, prices: PriceTable) -> float:
    input_cost = prices.compute_cost(usage.model_copy(update={"output": 0, "cost_usd": None}))
    if input_cost is None:  # only the provider's total is known
        return cost * usage.input / max(usage.input + usage.output, 1)
    return min(input_cost, cost)
