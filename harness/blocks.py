"""Display blocks: the text, tables and charts of a result, independent of the output format."""

from harness.validation import StrictModel


class Table(StrictModel):
    """A table of formatted cells.

    Attributes:
        title: The caption above the table.
        rows: The header row, then the data rows. An empty header row means no header.
    """

    title: str = ""
    rows: list[list[str]]


class Chart(StrictModel):
    """A line chart of accuracy against one variable.

    Attributes:
        title: The caption above the chart.
        x: The label of the horizontal axis.
        lines: The (x, accuracy) points of each series, by the series' name.
        logarithmic: Whether the horizontal axis has a logarithmic scale.
    """

    title: str
    x: str
    lines: dict[str, list[tuple[float, float]]]
    logarithmic: bool = False


class VerbatimText(str):
    """Text that is never word-wrapped: a command or path to copy, a prompt or a reply."""


class SuccessText(str):
    """A paragraph that is green on a terminal, such as a passed gate."""


class WarningText(str):
    """A paragraph that is yellow on a terminal, such as a warning or an incomplete run."""


class FailureText(str):
    """A paragraph that is red on a terminal, such as a failed gate."""


# A union object, not a `type` alias, so that `isinstance(value, Block)` works.
Block = str | Table | Chart
