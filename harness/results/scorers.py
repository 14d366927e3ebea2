"""The results of a task's named scorers."""

from collections.abc import Iterator, Mapping

from harness.blocks import Block, Table, WarningText
from harness.errors import truncate_text
from harness.rendering.formatting import (
    build_table,
    format_count,
    format_difference,
    format_difference_interval,
    format_interval,
    format_proportion,
    format_quantity,
)
from harness.results.base import ResultModel, build_sparse_table

_MAX_ERROR_LENGTH = 240
_MAX_SHOWN_CATEGORIES = 5


class ScorerSummary(ResultModel):
    """One named scorer's result. An item's value is the mean over its samples.

    Attributes:
        mean: The mean value of the items that have one, or None if no item has.
        interval: The 95% confidence interval of `mean`.
        items: The number of items that have a value.
        missing: The number of items that are unfinished, or on which the scorer failed.
        gate_value: The mean with each missing item counted as 0, which gates use. It is None if
            the share of missing items exceeds `--max-missing`.
        errors: The first distinct reasons for which the scorer gave no value.
        categories: The number of samples with each kind of failure, most frequent first.
    """

    mean: float | None
    interval: tuple[float, float] | None
    items: int
    missing: int
    gate_value: float | None
    errors: list[str]
    categories: dict[str, int]


def describe_scorers(scorers: Mapping[str, ScorerSummary]) -> Iterator[Block]:
    """Yield a table of the scorers, and a warning for each one that failed."""
    yield build_sparse_table("", [_format_scorer(*entry) for entry in scorers.items()])
    for name, scorer in scorers.items():
        if scorer.errors:
            error = truncate_text(scorer.errors[0], _MAX_ERROR_LENGTH)
            item_count = format_quantity(scorer.missing, "item")
            yield WarningText(f"Warning: the scorer {name} has no value for {item_count}: {error}")


def _format_scorer(name: str, scorer: ScorerSummary) -> dict[str, str | None]:
    categories = [f"{count:,} {category}" for category, count in scorer.categories.items()]
    return {
        "scorer": name,
        "mean": format_proportion(scorer.mean),
        "95% interval": format_interval(scorer.interval),
        "items": format_count(scorer.items),
        "missing items": format_count(scorer.missing) if scorer.missing else None,
        "failed samples": ", ".join(categories[:_MAX_SHOWN_CATEGORIES]),
    }


class ScorerComparison(ResultModel):
    """One named scorer in two runs, on the paired items that have its value in both.

    Attributes:
        base: The mean in the base run.
        new: The mean in the new run.
        items: The number of those items.
        difference: `new` minus `base`.
        interval: The 95% confidence interval of `difference`.
        p_value: The two-sided p-value, which is not corrected for the number of scorers.
        verdict: "better", "worse" or "undecided".
    """

    base: float
    new: float
    items: int
    difference: float
    interval: tuple[float, float]
    p_value: float
    verdict: str


def build_scorer_comparison_table(scorers: Mapping[str, ScorerComparison]) -> Table:
    """Tabulate the difference in each scorer."""
    rows = [
        [
            name,
            format_proportion(scorer.base),
            format_proportion(scorer.new),
            format_difference(scorer.difference),
            format_difference_interval(scorer.interval),
            format_count(scorer.items),
            scorer.verdict,
        ]
        for name, scorer in scorers.items()
    ]
    header = ["scorer", "base", "new", "difference", "95% interval", "items", "verdict"]
    return build_table("", header, rows)
