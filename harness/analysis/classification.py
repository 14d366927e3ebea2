"""The figures of a classification task."""

from collections import Counter
from collections.abc import Sequence

from harness.results.breakdowns import Classification, ClassScores


def compute_classification(
    labels: Sequence[str], gold_answer_counts: Counter[tuple[str, str | None]]
) -> Classification | None:
    """Compute the figures from the number of items with each gold and answer, if there are any."""
    if not gold_answer_counts:
        return None
    gold_counts: Counter[str] = Counter()
    answer_counts: Counter[str | None] = Counter()
    confusion: dict[str, dict[str, int]] = {label: {} for label in labels}
    for (gold, answer), item_count in gold_answer_counts.items():
        gold_counts[gold] += item_count
        answer_counts[answer] += item_count
        confusion.setdefault(gold, {})[answer or ""] = item_count
    classes = [
        _compute_class_scores(
            label, gold_answer_counts[label, label], gold_counts[label], answer_counts[label]
        )
        for label in confusion
    ]
    f1_scores = [scores.f1 for scores in classes if scores.f1 is not None]
    return Classification(
        majority_baseline=max(gold_counts.values()) / gold_counts.total(),
        macro_f1=sum(f1_scores) / len(f1_scores),
        classes=classes,
        confusion=confusion,
    )


def _compute_class_scores(
    label: str, correct_count: int, gold_count: int, answer_count: int
) -> ClassScores:
    return ClassScores(
        label=label,
        items=gold_count,
        precision=_compute_ratio(correct_count, answer_count),
        recall=_compute_ratio(correct_count, gold_count),
        f1=_compute_ratio(2 * correct_count, gold_count + answer_count),
    )


def _compute_ratio(numerator: int, denominator: int) -> float | None:
    return numerator / denominator if denominator else None
