"""The result of checking a judge against labels."""

from typing import TYPE_CHECKING

from harness.blocks import Block, Table
from harness.errors import truncate_text
from harness.rendering.formatting import (
    build_table,
    format_count,
    format_interval,
    format_proportion,
    format_quantity,
    limit_rows,
)
from harness.results.base import MAX_SCREEN_ROWS, DisplayableResult, ResultModel, build_data_frame

if TYPE_CHECKING:
    from pandas import DataFrame

_MAX_REASON_LENGTH = 80


class Disagreement(ResultModel):
    """An item that passes by its label and fails by the judge, or the reverse.

    Attributes:
        id: The item's id.
        label: The label, from 0 to 1.
        score: The judge's score, from 0 to 1.
        reason: The judge's reply, or the named scorer's explanation.
    """

    id: str
    label: float
    score: float
    reason: str | None


class Calibration(DisplayableResult):
    """A judge's agreement with labels, and the accuracy after correcting its bias.

    A score or label of at least 0.5 is a pass. Only each item's first sample is used.

    Attributes:
        run: The path of the run file.
        scorer: The named scorer that was checked, or None for the primary score.
        items: The number of items that have a score.
        labelled: The number of those items that have a label.
        agreement: The share of the labelled items on which the judge and the label agree.
        kappa: Cohen's kappa, or None if the judge and the labels all give one verdict.
        confusion: The number of items by label, then by the judge's verdict: "pass" or "fail".
        disagreements: The items on which they disagree.
        judge_accuracy: The judge's mean score on all items.
        label_accuracy: The mean label.
        label_interval: The 95% confidence interval of the accuracy from the labels alone.
        corrected_accuracy: The prediction-powered estimate of the accuracy.
        interval: The 95% confidence interval of `corrected_accuracy`.
        labels_to_halve: The number of additional labels that would halve `interval`, or None if
            labelling all items would not.
    """

    run: str
    scorer: str | None
    items: int
    labelled: int
    agreement: float
    kappa: float | None
    confusion: dict[str, dict[str, int]]
    disagreements: list[Disagreement]
    judge_accuracy: float
    label_accuracy: float
    label_interval: tuple[float, float]
    corrected_accuracy: float
    interval: tuple[float, float]
    labels_to_halve: int | None

    def to_pandas(self) -> DataFrame:
        """Return a row for each of `disagreements`. This needs the `pandas` extra."""
        return build_data_frame(map(dict, self.disagreements), list(Disagreement.model_fields))

    def to_blocks(self, full: bool = False) -> list[Block]:
        kappa = "undefined" if self.kappa is None else f"{self.kappa:.3f}"
        subject = f"The scorer {self.scorer}" if self.scorer else "The judge"
        blocks: list[Block] = [
            f"{subject} agrees with {format_proportion(self.agreement)} of "
            f"{format_quantity(self.labelled, 'label')} (Cohen's kappa {kappa}).",
            self._build_confusion_table(),
            self._build_accuracy_table(),
            self._format_advice(),
        ]
        if self.disagreements:
            blocks.append(self._build_disagreements_table(full))
        return blocks

    def _build_confusion_table(self) -> Table:
        rows = [
            [f"labelled {label}", format_count(counts["pass"]), format_count(counts["fail"])]
            for label, counts in self.confusion.items()
        ]
        return build_table("", ["", "judged pass", "judged fail"], rows)

    def _build_accuracy_table(self) -> Table:
        estimates = [
            ("judge alone", self.judge_accuracy, None, self.items),
            ("labels alone", self.label_accuracy, self.label_interval, self.labelled),
            ("judge corrected by labels", self.corrected_accuracy, self.interval, self.items),
        ]
        rows = [
            [name, format_proportion(accuracy), format_interval(interval), format_count(item_count)]
            for name, accuracy, interval, item_count in estimates
        ]
        return build_table("", ["estimate", "accuracy", "95% interval", "items"], rows)

    def _format_advice(self) -> str:
        advice = "Labels alone cannot halve the interval: that needs a run with more items."
        if self.labels_to_halve is not None:
            advice = f"About {self.labels_to_halve:,} more labels would halve the interval."
        return (
            f"{advice}\nThe correction is valid only if the labelled items were drawn at random, "
            "as by `harness export --sample`."
        )

    def _build_disagreements_table(self, full: bool) -> Table:
        total_count = len(self.disagreements)
        items, title_suffix = limit_rows(self.disagreements, 2 * MAX_SCREEN_ROWS, total_count, full)
        rows = [
            [
                item.id,
                format_proportion(item.label),
                format_proportion(item.score),
                truncate_text(item.reason or "-", _MAX_REASON_LENGTH),
            ]
            for item in items
        ]
        header = ["item", "label", "judge", "judge's reason"]
        return build_table(f"Disagreements{title_suffix}", header, rows)
