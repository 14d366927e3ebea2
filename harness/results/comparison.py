"""The result of comparing two runs. Every difference is the new run minus the base run."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pydantic import Field

from harness.blocks import Block, FailureText, SuccessText, Table, VerbatimText, WarningText
from harness.errors import truncate_text
from harness.rendering.formatting import (
    build_table,
    format_cost,
    format_count,
    format_difference,
    format_difference_interval,
    format_points,
    format_proportion,
    format_quantity,
    limit_rows,
)
from harness.results.base import (
    MAX_SCREEN_ROWS,
    SIMULATION_NOTICE,
    DisplayableResult,
    ResultModel,
    build_data_frame,
)
from harness.results.changes import Change, build_changes_table
from harness.results.scorers import ScorerComparison, build_scorer_comparison_table
from harness.results.usage import Latency

if TYPE_CHECKING:
    from pandas import DataFrame

FIRST_PROMPT_SETTING = "first prompt"
MIN_DIFFERENCE_OF_INTEREST = 0.01
_MAX_DIFF_LINES = 30
_MAX_SETTING_LENGTH = 36
_MAX_FULL_SETTING_LENGTH = 200


class ComparedRun(ResultModel):
    """One of the two runs of a comparison.

    Attributes:
        name: The reference that named the run or export.
        label: The label that `--name` gave the run.
        accuracy: The mean score of the items that are finished in both runs.
        tokens: The total tokens, or None for an export.
        cost_usd: The total cost, or None for an export.
        simulated: Whether the replies came from a simulator.
        unreadable: The number of samples with no readable answer, or None for an export.
        truncated: The number of samples that reached the output limit, or None for an export.
        latency: The duration of the model's successful calls, or None if it is unknown.
    """

    name: str
    label: str | None = None
    accuracy: float = 0.0
    tokens: int | None = None
    cost_usd: float | None = None
    simulated: bool = False
    unreadable: int | None = None
    truncated: int | None = None
    latency: Latency | None = None


class Gate(ResultModel):
    """The result of `--fail-if-worse`. With missing items it describes the worst case.

    Attributes:
        margin: The drop in accuracy that is tolerated.
        failed: Whether the whole interval of the difference is below minus `margin`.
        smallest_visible_drop: The smallest drop in accuracy that would fail the gate.
    """

    margin: float
    failed: bool
    smallest_visible_drop: float

    def format_outcome(self) -> str:
        """Format the outcome and the sensitivity of the gate."""
        drop = "significant drop"
        if self.margin:
            drop += f" of more than {format_points(self.margin)}"
        sensitivity = (
            "With these items, the smallest drop that fails the gate is about "
            f"{format_points(self.smallest_visible_drop)}."
        )
        if self.failed:
            return FailureText(f"Gate FAILED: a {drop}. {sensitivity}")
        return SuccessText(f"Gate passed: no {drop}. {sensitivity}")


class MissingPairs(ResultModel):
    """The items that lack a score in either run, and the differences that they allow.

    Attributes:
        items: The number of such items.
        share: Their share of all items.
        worst_difference: The difference on all items if each missing score is 1 in the base
            run and 0 in the new run.
        best_difference: The difference on all items in the opposite case.
    """

    items: int
    share: float
    worst_difference: float
    best_difference: float

    def format_bounds(self) -> str:
        """Format the number of missing items, and the worst and best case."""
        return WarningText(
            f"Missing in at least one run: {format_quantity(self.items, 'more item')} "
            f"({format_proportion(self.share)}). The difference on all items is "
            f"{format_difference(self.worst_difference)} in the worst case, which gates use, "
            f"and {format_difference(self.best_difference)} in the best case."
        )


class Comparison(DisplayableResult):
    """A paired comparison of two runs, on the items that both have with the same gold.

    Attributes:
        base: The base run.
        new: The new run.
        items: The number of items that are finished in both runs.
        added: The number of items that only the new run has.
        removed: The number of items that only the base run has.
        relabelled: The number of items whose gold differs between the runs.
        unjudged: The number of paired items that have no score in at least one run.
        missing: The effect of those items and, with a gate, of the removed items. It is None if
            there are none.
        groups: The number of groups, or None if the items have no groups.
        difference: The difference in accuracy.
        interval: The 95% confidence interval of `difference`.
        p_value: The two-sided p-value for the hypothesis that the runs are equally accurate.
        test: The name of the statistical test.
        verdict: "better", "worse" or "undecided". After `--against`, `--race` or `--precision` it
            can also be "equivalent".
        items_to_decide: If undecided, the number of items that has an 80% probability of
            detecting the observed difference, or one point if that is larger.
        gained: The number of items whose score rose.
        lost: The number of items whose score fell.
        flipped: The first 1,000 items whose score changed.
        tokens_difference: The difference in total tokens.
        cost_difference_usd: The difference in total cost.
        settings: The base and new value of each setting that differs.
        prompt_diff: A unified diff of the messages of the first item, or else of a flipped one.
        warnings: Why the verdict may mislead.
        scorer: The named scorer that all these figures describe, or None for the primary score.
        scorers: The comparison of each named scorer that both runs have.
        gate: The result of `--fail-if-worse`.
    """

    base: ComparedRun
    new: ComparedRun
    items: int
    added: int
    removed: int
    relabelled: int
    unjudged: int
    missing: MissingPairs | None = None
    groups: int | None
    difference: float
    interval: tuple[float, float]
    p_value: float
    test: str
    verdict: str
    items_to_decide: int | None
    gained: int
    lost: int
    flipped: list[Change]
    tokens_difference: int | None
    cost_difference_usd: float | None
    settings: dict[str, tuple[Any, Any]]
    prompt_diff: str | None
    warnings: list[str] = Field(default_factory=list)
    scorer: str | None
    scorers: dict[str, ScorerComparison]
    gate: Gate | None

    def to_pandas(self) -> DataFrame:
        """Return a row for each item in `flipped`. This needs the `pandas` extra."""
        columns = ["id", "gold", "base_answer", "new_answer", "base_score", "new_score"]
        rows = [(change.id, change.gold, *change.answer, *change.score) for change in self.flipped]
        return build_data_frame(rows, columns)

    def describe_outcome(self) -> list[Block]:
        """Return the verdict, the test and the gate, for the summary of the new run."""
        heading = f"Compared with {self.base.name}:"
        blocks: list[Block] = [f"{heading}\n{self._format_verdict()}\n{self._format_test_result()}"]
        return blocks + list(self._describe_coverage_and_gate())

    def to_blocks(self, full: bool = False) -> list[Block]:
        lines = [self._format_verdict(), self._format_test_result()]
        if self.scorer:
            lines.append(f"Accuracy here is the mean of the scorer {self.scorer}.")
        lines += [f"Warning: {warning}." for warning in self.warnings]
        if self.base.simulated or self.new.simulated:
            lines.append(SIMULATION_NOTICE)
        blocks: list[Block] = ["\n".join(lines)]
        blocks += self._describe_coverage_and_gate()
        blocks.append(self._build_runs_table())
        if self.scorers:
            blocks.append(build_scorer_comparison_table(self.scorers))
        blocks += self._describe_settings(full)
        blocks += self._describe_changes(full)
        return blocks

    def _describe_coverage_and_gate(self) -> Iterator[str]:
        yield from self._describe_unpaired_items()
        if self.missing:
            yield self.missing.format_bounds()
        if self.gate and self.verdict == "equivalent" and not self.gate.failed:
            yield SuccessText("Gate passed: any drop is within --margin.")
        elif self.gate:
            yield self.gate.format_outcome()

    def _describe_unpaired_items(self) -> Iterator[str]:
        counts = {"added": self.added, "removed": self.removed, "relabelled": self.relabelled}
        parts = [f"{count:,} {kind}" for kind, count in counts.items() if count]
        if parts:
            yield WarningText(f"Items that are not compared: {', '.join(parts)}.")

    def _describe_changes(self, full: bool) -> Iterator[Block]:
        if not self.flipped:
            return
        title = f"Changed items: {self.gained:,} better, {self.lost:,} worse"
        yield build_changes_table(title, self.flipped, self.gained + self.lost, full)
        for change in self.flipped if full else self.flipped[:MAX_SCREEN_ROWS]:
            yield from change.describe_judged_replies(full)

    def _format_verdict(self) -> str:
        if self.verdict == "equivalent":
            return "The runs are equivalent: their difference is within --margin."
        if self.verdict != "undecided":
            return f"The new run is {self.verdict}, by {format_points(self.difference)}."
        if not self.gained and not self.lost:
            return "Undecided: no item has another score in the new run."
        if self.items_to_decide is None:
            return "Undecided: these items do not show whether either run is better."
        effect_size = max(abs(self.difference), MIN_DIFFERENCE_OF_INTEREST)
        return (
            "Undecided: these items do not show whether either run is better.\n"
            f"To detect a true difference of {format_points(effect_size)}, run both on about "
            f"{self.items_to_decide:,} items."
        )

    def _format_test_result(self) -> str:
        sample_size = format_quantity(self.items, "item")
        if self.groups:
            sample_size += f" in {format_quantity(self.groups, 'group')}"
        return (
            f"Difference: {format_difference(self.difference)} on {sample_size} (95% interval "
            f"{format_difference_interval(self.interval)}; {self.test} p = {self.p_value:.2g})."
        )

    def _build_runs_table(self) -> Table:
        difference = {
            "": "difference",
            "accuracy": format_difference(self.difference),
            "tokens": format_count(self.tokens_difference),
            "cost": format_cost(self.cost_difference_usd),
        }
        records = [_format_run("base", self.base), _format_run("new", self.new), difference]
        header = [column for column in records[0] if records[0][column] or records[1][column]]
        rows = [[record.get(column, "") for column in header] for record in records]
        return build_table("", header, rows)

    def _describe_settings(self, full: bool) -> Iterator[Block]:
        max_length = _MAX_FULL_SETTING_LENGTH if full else _MAX_SETTING_LENGTH
        rows = [
            [path, *(truncate_text(text, max_length) for text in texts)]
            for name, values in self.settings.items()
            if name not in (FIRST_PROMPT_SETTING, "system")  # the diff shows these
            for path, *texts in _iter_setting_changes(name, *values)
        ]
        if rows:
            yield build_table("Settings that differ", ["setting", "base", "new"], rows)
        if self.prompt_diff:
            lines = self.prompt_diff.split("\n")
            shown_lines, suffix = limit_rows(lines, _MAX_DIFF_LINES, len(lines), full)
            yield VerbatimText("\n".join([f"Diff of the first prompt{suffix}", *shown_lines]))


def _iter_setting_changes(path: str, base: Any, new: Any) -> Iterator[tuple[str, str, str]]:
    """Yield the path and both values of a setting or, if it is a mapping, of its changed keys."""
    if not (isinstance(base, dict) and isinstance(new, dict)):
        yield path, _format_setting(base), _format_setting(new)
        return
    for key in base | new:
        if base.get(key) != new.get(key):
            yield from _iter_setting_changes(f"{path}.{key}", base.get(key), new.get(key))


def _format_setting(value: Any) -> str:
    if value is None:
        return "-"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _format_run(role: str, run: ComparedRun) -> dict[str, str]:
    """Format a row of the runs' table. A column that is empty for both runs is omitted."""
    return {
        "": role,
        "name": run.label or "",
        "accuracy": format_proportion(run.accuracy),
        "tokens": format_count(run.tokens),
        "cost": format_cost(run.cost_usd),
        "unreadable": "" if run.unreadable is None else format_count(run.unreadable),
        "truncated": "" if run.truncated is None else format_count(run.truncated),
        "latency": run.latency.format_percentiles() if run.latency and not run.simulated else "",
        "run": run.name,
    }
