"""A run's totals of calls, tokens and cost, its latency, and its use of tools."""

from math import ceil, floor

from harness.results.agent import AgentSummary, ToolUsage
from harness.results.usage import Latency, ReusedUsage, Tokens, UsageTotals
from harness.storage.queries import (
    CallTotals,
    count_steps,
    read_call_durations,
    read_call_totals,
    read_tool_counts,
)
from harness.storage.run_file import RunFile

_MAX_TIMED_CALLS = 100_000  # a larger run's latency is estimated from about this many calls


def read_usage_totals(run: RunFile, sample_limit: int, role: str | None = None) -> UsageTotals:
    """Total the first `sample_limit` samples of each item, for one `role` or for all roles."""
    return _build_usage_totals(read_call_totals(run, sample_limit, role))


def read_usage_with_reused(run: RunFile, sample_limit: int) -> tuple[UsageTotals, ReusedUsage]:
    """Return the totals of all roles, and the part of them that was reused."""
    totals = read_call_totals(run, sample_limit)
    reused = ReusedUsage()
    if totals.reused_count:
        usage = _build_usage_totals(read_call_totals(run, sample_limit, only_reused=True))
        reused = ReusedUsage(calls=usage.calls, tokens=usage.tokens.total, cost_usd=usage.cost_usd)
    return _build_usage_totals(totals), reused


def read_latencies(
    run: RunFile, sample_limit: int, call_count: int
) -> tuple[Latency | None, Latency | None]:
    """Return the latency of whole replies and of first tokens, in a run of `call_count` calls."""
    sampling_rate = _MAX_TIMED_CALLS / max(call_count, _MAX_TIMED_CALLS)
    durations, first_token_durations = read_call_durations(run, sample_limit, sampling_rate)
    return _compute_latency(sorted(durations)), _compute_latency(sorted(first_token_durations))


def read_agent_summary(
    run: RunFile, sample_limit: int, step_limit_count: int
) -> AgentSummary | None:
    """Return the steps and tool calls, or None if no tool ran and no sample hit the step limit."""
    tools = {
        name: ToolUsage(calls=call_count, errors=error_count, error_rate=error_count / call_count)
        for name, call_count, error_count in read_tool_counts(run, sample_limit)
    }
    if not tools and not step_limit_count:
        return None
    sample_count, step_count = count_steps(run, sample_limit)
    divisor = max(sample_count, 1)
    return AgentSummary(
        steps_per_sample=step_count / divisor,
        tool_calls_per_sample=sum(tool.calls for tool in tools.values()) / divisor,
        tools=tools,
    )


def _compute_latency(durations: list[float]) -> Latency | None:
    """Return the percentiles of the sorted `durations`, or None if there are none."""
    if not durations:
        return None
    return Latency(
        median=_compute_quantile(durations, 0.5),
        p95=_compute_quantile(durations, 0.95),
        p99=_compute_quantile(durations, 0.99),
    )


def _compute_quantile(sorted_values: list[float], probability: float) -> float:
    """Interpolate linearly between the two nearest values, as NumPy does by default."""
    position = probability * (len(sorted_values) - 1)
    lower = sorted_values[floor(position)]
    upper = sorted_values[ceil(position)]
    return lower + (upper - lower) * (position % 1)


def _build_usage_totals(totals: CallTotals) -> UsageTotals:
    if totals.unmetered_count and not (totals.input_tokens or totals.output_tokens):
        # No call reported its usage, so the usage is unknown and not 0.
        return UsageTotals(
            calls=totals.call_count,
            rate_limited=totals.rate_limited_count,
            calls_without_usage=totals.unmetered_count,
            tokens=Tokens(input=None, output=None, total=None),
            cached_tokens=None,
            reasoning_tokens=None,
            cost_usd=None,
        )
    input_tokens = totals.input_tokens or 0
    output_tokens = totals.output_tokens or 0
    return UsageTotals(
        calls=totals.call_count,
        rate_limited=totals.rate_limited_count,
        calls_without_usage=totals.unmetered_count,
        tokens=Tokens(input=input_tokens, output=output_tokens, total=input_tokens + output_tokens),
        cached_tokens=totals.cached_tokens or 0,
        reasoning_tokens=totals.reasoning_tokens or 0,
        cost_usd=None if totals.unpriced_count else totals.cost_usd,
    )
