"""Totals of calls, tokens and cost."""

from harness.rendering.formatting import format_cost, format_count, format_duration, format_quantity
from harness.results.base import ResultModel


class Tokens(ResultModel):
    """Token counts. All are None if no call reported its usage.

    Attributes:
        input: The input tokens, including cached ones.
        output: The output tokens, including reasoning.
        total: The sum of `input` and `output`.
    """

    input: int | None
    output: int | None
    total: int | None


class ReusedUsage(ResultModel):
    """The part of a run's usage that `--reuse` copied from earlier runs, and was not paid again.

    Attributes:
        calls: The number of reused calls.
        tokens: Their total tokens, or None if they reported no usage.
        cost_usd: Their cost in US dollars, or None if a call has no price.
    """

    calls: int = 0
    tokens: int | None = 0
    cost_usd: float | None = 0.0

    def format_usage(self) -> str:
        """Format the calls, and the tokens and cost if they are known."""
        parts = [format_quantity(self.calls, "call")]
        if self.tokens is not None:
            parts.append(format_quantity(self.tokens, "token"))
        if self.cost_usd is not None:
            parts.append(format_cost(self.cost_usd))
        return ", ".join(parts)


class Latency(ResultModel):
    """Percentiles of the duration of the model's successful calls, in seconds.

    Attributes:
        median: The 50th percentile.
        p95: The 95th percentile.
        p99: The 99th percentile.
    """

    median: float
    p95: float
    p99: float

    def format_percentiles(self) -> str:
        """Format the three percentiles as one line."""
        return ", ".join(f"{name} {format_duration(seconds)}" for name, seconds in self)


class UsageTotals(ResultModel):
    """The usage of a run, or of its judge.

    Attributes:
        calls: The number of calls, including retries.
        rate_limited: The number of calls that a rate limit rejected.
        calls_without_usage: The number of calls that reported no usage. If it is not 0, the
            tokens and the cost are lower bounds.
        tokens: The token counts.
        cached_tokens: The input tokens that were read from the provider's cache.
        reasoning_tokens: The output tokens that were spent on reasoning.
        cost_usd: The cost in US dollars, or None if a call has no price.
    """

    calls: int
    rate_limited: int
    calls_without_usage: int
    tokens: Tokens
    cached_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None

    def format_usage(self) -> str:
        """Format the calls, tokens and cost as one line."""
        text = format_quantity(self.calls, "call")
        if self.rate_limited:
            text += f" ({self.rate_limited:,} rate-limited)"
        if self.tokens.total is None:
            return f"{text}, tokens unknown"
        text += f", {self._format_token_count(self.tokens.total)} tokens"
        text += f" ({self._format_token_breakdown()})"
        if self.cost_usd is not None:
            text += f", {format_cost(self.cost_usd)}"
        if self.calls_without_usage:
            text += f"; {format_quantity(self.calls_without_usage, 'call')} reported no usage"
        return text

    def _format_token_count(self, token_count: float) -> str:
        is_lower_bound = self.calls_without_usage and token_count
        prefix = "at least " if is_lower_bound else ""
        return prefix + format_count(token_count)

    def _format_token_breakdown(self) -> str:
        input_text = f"{format_count(self.tokens.input)} input"
        if self.cached_tokens:
            input_text += f" with {self.cached_tokens:,} cached"
        output_text = f"{format_count(self.tokens.output)} output"
        if self.reasoning_tokens:
            output_text += f" with {self.reasoning_tokens:,} reasoning"
        return f"{input_text}, {output_text}"
