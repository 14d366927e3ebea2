"""The base classes of the result models, and the helpers that they share."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from harness.blocks import Block, Table
from harness.errors import import_extra
from harness.rendering.formatting import build_table

if TYPE_CHECKING:
    from pandas import DataFrame

SIMULATION_NOTICE = "Simulated: this says nothing about a real model."
MAX_SCREEN_ROWS = 5


def build_sparse_table(title: str, records: list[dict[str, str | None]]) -> Table:
    """Tabulate `records`, omitting each column that is empty in all of them."""
    header = [column for column in records[0] if any(record[column] for record in records)]
    rows = [[record[column] or "-" for column in header] for record in records]
    return build_table(title, header, rows)


def build_data_frame(rows: Iterable[Any], columns: Sequence[str] | None = None) -> DataFrame:
    """Build a pandas frame from dicts, or from tuples with the given `columns`."""
    return import_extra("pandas", "pandas").DataFrame(list(rows), columns=columns)


class ResultModel(BaseModel, defer_build=True):
    """A result or a part of one. Its fields are the keys of `--json`; None means unknown."""


class DisplayableResult(ResultModel):
    """A result that prints as on the command line, and displays as tables in a notebook."""

    @abstractmethod
    def to_blocks(self, full: bool = False) -> list[Block]:
        """Describe the result as text, tables and charts.

        Args:
            full: Whether to include the rows and tables that do not fit on one screen.

        Returns:
            The blocks in display order.
        """

    def __str__(self) -> str:
        from harness.rendering.text import render_text

        return render_text(self.to_blocks())

    def _repr_html_(self) -> str:
        from harness.rendering.html import render_html

        return render_html(self.to_blocks())
