"""How an agent used its steps and tools."""

from harness.blocks import Table
from harness.rendering.formatting import build_table, format_count, format_proportion
from harness.results.base import ResultModel


class ToolUsage(ResultModel):
    """The calls of one tool.

    Attributes:
        calls: The number of calls.
        errors: The number of calls whose result was an error.
        error_rate: `errors` divided by `calls`.
    """

    calls: int
    errors: int
    error_rate: float


class AgentSummary(ResultModel):
    """The steps and tool calls of a run.

    Attributes:
        steps_per_sample: The mean number of the model's replies in a sample.
        tool_calls_per_sample: The mean number of tool calls that were executed in a sample.
        tools: The calls of each tool by its name, most frequent first.
    """

    steps_per_sample: float
    tool_calls_per_sample: float
    tools: dict[str, ToolUsage]

    def format_means(self) -> str:
        """Format the two means as one line."""
        return f"{self.steps_per_sample:.1f} steps, {self.tool_calls_per_sample:.1f} tool calls"

    def build_tools_table(self) -> Table:
        """Tabulate the calls and errors of each tool."""
        rows = [
            [
                name,
                *map(format_count, (tool.calls, tool.errors)),
                format_proportion(tool.error_rate),
            ]
            for name, tool in self.tools.items()
        ]
        return build_table("", ["tool", "calls", "errors", "error rate"], rows)
