"""The result of a dry run."""

from collections.abc import Callable

from harness.blocks import Block, Table
from harness.messages import Message
from harness.rendering.formatting import build_table, format_cost, format_count, format_quantity
from harness.results.base import DisplayableResult
from harness.results.transcript import describe_prompt
from harness.results.usage import ReusedUsage

_OUTPUT_LIMIT_HINT = "(set --max-tokens, and --judge-max-tokens for a judge)"


class Estimate(DisplayableResult):
    """The minimum and maximum usage of a run, without retries.

    Attributes:
        items: The number of items.
        simulated: Whether the backend is a simulator.
        first_prompt: The messages of the first request.
        first_gold: The gold answer of the first item.
        calls: The range of the number of calls. The maximum is None for a tool loop.
        tokens: The range of the total tokens. The maximum is None without an output limit.
        cost_usd: The range of the cost, as for `tokens`, or None if the price is unknown.
        reused: The part of these ranges that `--reuse` covers, or None without `--reuse`.
    """

    items: int
    simulated: bool
    first_prompt: list[Message]
    first_gold: str
    calls: tuple[int, int | None]
    tokens: tuple[int, int | None]
    cost_usd: tuple[float, float | None] | None
    reused: ReusedUsage | None = None

    def to_blocks(self, full: bool = False) -> list[Block]:
        item_count = format_quantity(self.items, "item")
        title = f"Dry run of {item_count}, without retries. Nothing was called."
        if self.simulated:
            title += (
                "\nThese are the simulator's figures. For a model's, add --model PROVIDER/MODEL."
            )
        blocks = [*describe_prompt(self.first_prompt), self._build_table(title, ReusedUsage())]
        if self.reused:
            title = f"Left to pay, after reusing {self.reused.format_usage()}"
            blocks.append(self._build_table(title, self.reused))
        return blocks

    def _build_table(self, title: str, deduction: ReusedUsage) -> Table:
        """Tabulate the ranges minus `deduction`."""
        cost_cells = ["unknown", "unknown", "(set --price)"]
        if self.cost_usd is not None:
            cost_cells = _format_range(self.cost_usd, deduction.cost_usd, format_cost)
        rows = [
            ["calls", *_format_range(self.calls, deduction.calls, format_count)],
            ["tokens", *_format_range(self.tokens, deduction.tokens, format_count)],
            ["cost", *cost_cells],
        ]
        if deduction.calls and self.calls[1] and deduction.calls >= self.calls[1]:
            rows = [["calls", "0", "0"]]  # the estimated tokens and cost are then all reused
        if self.calls[1] is None:
            rows = [[*row[:2], "unknown", "(depends on the tool calls)"] for row in rows]
        return build_table(title, ["", "minimum", "maximum"], rows)


def _format_range(
    bounds: tuple[float, float | None],
    deduction: float | None,
    format_value: Callable[[float], str],
) -> list[str]:
    """Return the cells of the minimum and the maximum, and a hint if there is no maximum."""
    cells = [
        "no limit" if bound is None else format_value(max(bound - (deduction or 0), 0))
        for bound in bounds
    ]
    return [*cells, _OUTPUT_LIMIT_HINT] if bounds[1] is None else cells
