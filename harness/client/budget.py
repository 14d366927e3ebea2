"""Limits on calls, tokens and cost. A call's maximum usage is reserved before it is sent."""

from collections.abc import Iterator
from typing import NamedTuple

from harness.client.pricing import PriceTable
from harness.settings import Settings
from harness.storage.calls import read_stored_spend
from harness.storage.run_file import RunFile


class Spend(NamedTuple):
    """An amount of calls, tokens and US dollars."""

    calls: float = 0
    tokens: float = 0
    cost: float = 0.0

    def add(self, other: Spend, factor: float = 1) -> Spend:
        """Return the sum of this amount and `factor` times `other`."""
        return Spend(
            self.calls + other.calls * factor,
            self.tokens + other.tokens * factor,
            self.cost + other.cost * factor,
        )


class _LimitKind(NamedTuple):
    flag: str
    quantity_name: str
    value_format: str


# In the order of the fields of `Spend`.
_LIMIT_KINDS = (
    _LimitKind("--max-calls", "call count", "{:,.0f}"),
    _LimitKind("--max-tokens-total", "token count", "{:,.0f}"),
    _LimitKind("--max-cost", "cost", "${:,.6g}"),
)


class ExceededLimit(NamedTuple):
    """A budget limit, and a total that is above it."""

    kind: _LimitKind
    limit: float
    total: float

    @property
    def flag(self) -> str:
        """The flag that sets the limit."""
        return self.kind.flag

    def format_stop_message(self, cause: str = "the next call would") -> str:
        """Explain why the run stops. `cause` is the subject and modal verb of the sentence."""
        quantity_name = self.kind.quantity_name
        return f"budget exhausted: {cause} raise the {quantity_name} to {self._format_comparison()}"

    def format_warning(self) -> str:
        """Report that the total was really spent."""
        return f"budget exceeded: the {self.kind.quantity_name} is {self._format_comparison()}"

    def _format_comparison(self) -> str:
        return f"{self.kind.value_format.format(self.total)}, above {self.flag}={self.limit:.12g}"


class Budget:
    """The limits of a run or sweep, and what has been spent and reserved against them.

    Attributes:
        is_limited: Whether there is any limit. Without one, nothing is counted.
        limits_usage: Whether there is a limit on tokens or on cost.
        limits_cost: Whether there is a limit on cost.
        spent: The total of the calls that have ended, and of the lines of open batches.
        reservation_count: The number of calls in flight.
    """

    def __init__(self, settings: Settings) -> None:
        self._limits = (settings.max_calls, settings.max_tokens_total, settings.max_cost)
        self.is_limited = any(self._limits)
        self.limits_usage = bool(settings.max_tokens_total or settings.max_cost)
        self.limits_cost = settings.max_cost is not None
        self.spent = Spend()
        self.reservation_count = 0
        self._reserved = Spend()

    def add_stored_spend(self, run: RunFile, role: str, prices: PriceTable) -> None:
        """Count the stored calls of `role`. A call without usage counts as its reservation."""
        stored = read_stored_spend(run, role)
        cost = stored.cost
        if self.limits_cost:  # include calls from before there was a price or a limit on cost
            input_tokens = int(stored.unpriced_input_tokens)
            output_tokens = int(stored.unpriced_output_tokens)
            cost += prices.compute_max_cost(input_tokens, output_tokens) or 0.0
        self.add_spend(Spend(stored.call_count, stored.tokens, cost))

    def add_spend(self, amount: Spend, factor: int = 1) -> None:
        """Count `amount` as spent. A `factor` of -1 reverts that."""
        self.spent = self.spent.add(amount, factor)

    def reserve_spend(self, reservation: Spend) -> None:
        """Reserve the maximum usage of a call that is about to be sent."""
        self._reserved = self._reserved.add(reservation)
        self.reservation_count += 1

    def release_reservation(self, reservation: Spend) -> None:
        """Release the reservation of a call that has ended."""
        self._reserved = self._reserved.add(reservation, -1)
        self.reservation_count -= 1

    def find_exceeded_limit(
        self, amount: Spend, include_reserved: bool = True
    ) -> ExceededLimit | None:
        """Return a limit that spending `amount` in addition would exceed, or None."""
        totals = self.spent.add(amount)
        if include_reserved:
            totals = totals.add(self._reserved)
        return next(self._iter_exceeded_limits(totals), None)

    def format_warnings(self) -> list[str]:
        """Return a warning for each limit that `spent` exceeds."""
        return [exceeded.format_warning() for exceeded in self._iter_exceeded_limits(self.spent)]

    def _iter_exceeded_limits(self, totals: Spend) -> Iterator[ExceededLimit]:
        for kind, limit, total in zip(_LIMIT_KINDS, self._limits, totals, strict=True):
            if limit is not None and total > limit:
                yield ExceededLimit(kind, limit, total)
