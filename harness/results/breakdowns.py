"""Accuracy broken down by class, and by the values of a field."""

from collections.abc import Sequence

from harness.blocks import Table
from harness.errors import truncate_text
from harness.rendering.formatting import (
    build_table,
    format_count,
    format_interval,
    format_proportion,
    limit_rows,
)
from harness.results.base import MAX_SCREEN_ROWS, ResultModel

_MAX_MATRIX_CLASSES = 8
_MAX_MATRIX_LABEL_LENGTH = 20
_MAX_SCREEN_SLICES = 30
_NO_ANSWER_LABEL = "(no answer)"


class ClassScores(ResultModel):
    """The scores of one class. A score is None if its denominator is 0.

    Attributes:
        label: The class's label.
        items: The number of items whose gold is this label.
        precision: The share of the answers with this label that are correct.
        recall: The share of the items with this gold that are answered correctly.
        f1: The harmonic mean of `precision` and `recall`.
    """

    label: str
    items: int
    precision: float | None
    recall: float | None
    f1: float | None


class Classification(ResultModel):
    """The figures of a classification task.

    Attributes:
        majority_baseline: The accuracy of always answering with the most frequent gold.
        macro_f1: The mean F1 of the classes that occur as a gold or as an answer.
        classes: The scores of each class.
        confusion: The number of items by gold, then by answer. No answer is "".
    """

    majority_baseline: float
    macro_f1: float
    classes: list[ClassScores]
    confusion: dict[str, dict[str, int]]

    def build_tables(self, full: bool) -> list[Table]:
        """Tabulate the scores, and the confusion matrix or, with many classes, its errors."""
        if len(self.classes) <= _MAX_MATRIX_CLASSES:
            return [_build_scores_table("Classes", self.classes), self._build_confusion_matrix()]
        if full:
            scores_table = _build_scores_table("Classes", self.classes)
        else:
            scored_classes = [scores for scores in self.classes if scores.f1 is not None]
            scored_classes.sort(key=lambda scores: scores.f1 or 0)
            title = "Classes with the lowest F1 (--full shows all)"
            scores_table = _build_scores_table(title, scored_classes[:MAX_SCREEN_ROWS])
        return [scores_table, *self._build_error_tables(full)]

    def _build_confusion_matrix(self) -> Table:
        answers = list(self.confusion)
        if any("" in counts for counts in self.confusion.values()):
            answers.append("")
        labels = [answer or _NO_ANSWER_LABEL for answer in answers]
        header = ["gold", *(truncate_text(label, _MAX_MATRIX_LABEL_LENGTH) for label in labels)]
        rows = [
            [gold, *(format_count(counts.get(answer, 0)) for answer in answers)]
            for gold, counts in self.confusion.items()
        ]
        title = "Confusion matrix (rows are gold labels, columns are the model's answers)"
        return build_table(title, header, rows)

    def list_confusions(self) -> list[tuple[str, str, int]]:
        """Return the gold, answer and item count of each kind of error, most frequent first."""
        confusions = [
            (gold, answer, item_count)
            for gold, counts in self.confusion.items()
            for answer, item_count in counts.items()
            if answer != gold
        ]
        return sorted(confusions, key=lambda confusion: confusion[2], reverse=True)

    def _build_error_tables(self, full: bool) -> list[Table]:
        errors = [
            (gold, answer or _NO_ANSWER_LABEL, item_count)
            for gold, answer, item_count in self.list_confusions()
        ]
        if not errors:
            return []
        rows, title_suffix = limit_rows(errors, MAX_SCREEN_ROWS, len(errors), full)
        title = f"Most frequent confusions{title_suffix}"
        return [build_table(title, ["gold", "answer", "items"], rows)]


def _build_scores_table(title: str, classes: Sequence[ClassScores]) -> Table:
    rows = [
        [
            scores.label,
            format_count(scores.items),
            *map(format_proportion, (scores.precision, scores.recall, scores.f1)),
        ]
        for scores in classes
    ]
    return build_table(title, ["class", "items", "precision", "recall", "F1"], rows)


class Slice(ResultModel):
    """The items that have one value in a field.

    Attributes:
        value: The field's value, as text.
        items: The number of items.
        accuracy: Their mean score.
        interval: The 95% confidence interval of `accuracy`.
    """

    value: str
    items: int
    accuracy: float
    interval: tuple[float, float]


def build_slices_table(field_name: str, slices: Sequence[Slice], full: bool) -> Table:
    """Tabulate the accuracy for each value of the field `field_name`."""
    shown_slices, title_suffix = limit_rows(slices, _MAX_SCREEN_SLICES, len(slices), full)
    rows = [
        [
            item_slice.value,
            format_count(item_slice.items),
            format_proportion(item_slice.accuracy),
            format_interval(item_slice.interval),
        ]
        for item_slice in shown_slices
    ]
    header = [field_name, "items", "accuracy", "95% interval"]
    return build_table(f"By {field_name}{title_suffix}", header, rows)
