"""What several samples per item show: the vote curve, the kinds of failure and the agreement."""

from collections.abc import Sequence
from typing import Any

from harness.blocks import Table
from harness.errors import truncate_text
from harness.rendering.formatting import (
    build_table,
    format_cost,
    format_count,
    format_points,
    format_proportion,
    format_quantity,
    limit_rows,
)
from harness.results.base import MAX_SCREEN_ROWS, ResultModel

_MAX_CURVE_COLUMNS = 9
_MAX_ANSWER_LENGTH = 24
_MAX_FIELDS_LENGTH = 40


class CurvePoint(ResultModel):
    """The figures that the run would have with `k` samples per item.

    Attributes:
        k: The number of samples per item.
        accuracy: The accuracy of the majority vote, averaged over subsets of `k` samples.
        pass_at_k: The probability that at least one of `k` samples is correct.
        all_correct: The probability that all `k` samples are correct.
        tokens: The run's tokens, multiplied by k/n.
        cost_usd: The run's cost, multiplied by k/n.
    """

    k: int
    accuracy: float
    pass_at_k: float
    all_correct: float
    tokens: float | None
    cost_usd: float | None


class Recommendation(ResultModel):
    """The smallest number of samples per item that loses less accuracy than `margin`.

    Attributes:
        k: The recommended number of samples per item.
        confident: Whether that holds with 95% confidence. Otherwise `k` is a point estimate.
        loss: The estimated accuracy at n minus the accuracy at `k`.
        loss_at_most: The one-sided 95% upper bound of `loss`.
        saving: The share of the cost that `k` samples save.
        margin: The acceptable loss of accuracy.
    """

    k: int
    confident: bool
    loss: float
    loss_at_most: float
    saving: float
    margin: float

    def format_advice(self, n: int) -> str:
        """Format the recommendation for a run that has `n` samples per item."""
        margin = format_points(self.margin)
        if self.k == n:
            reason = f"fewer samples lower the accuracy by more than {margin}"
            if self.confident:
                return f"Keep n = {n}: {reason}."
            return f"Too few items to be sure, but the best estimate is to keep n = {n}: {reason}."
        saving = f"saves {format_proportion(self.saving)} of the cost"
        if self.confident:
            return (
                f"Use n = {self.k}: it {saving}, and with 95% confidence its accuracy is "
                f"within {margin} of n = {n}."
            )
        return (
            "Too few items to tell how many samples are enough. The best estimate is "
            f"n = {self.k}, which {saving} and may lower the accuracy by up to "
            f"{format_points(self.loss_at_most)}."
        )


class Pattern(ResultModel):
    """A condition on the items' fields under which systematic failures are more frequent.

    Attributes:
        condition: The condition in words.
        systematic: The number of items that meet the condition and fail systematically.
        items: The number of items that meet the condition.
        p_value: The p-value, corrected for the number of conditions that were tested.
    """

    condition: str
    systematic: int
    items: int
    p_value: float


class Failures(ResultModel):
    """The number of incorrect items of each kind.

    Attributes:
        systematic: More than half of the votes agree on a wrong answer.
        scattered: There is no consensus, and at least one sample is correct.
        split: The correct votes would have won or tied, but went to different accepted answers.
        unsolved: There is no consensus, and no sample is correct.
        too_few_votes: The item has fewer than 3 votes.
        pattern: What the systematic failures share, if it is statistically significant.
    """

    systematic: int = 0
    scattered: int = 0
    split: int = 0
    unsolved: int = 0
    too_few_votes: int = 0
    pattern: Pattern | None = None

    def format_counts(self) -> str:
        """Format one line for each kind of failure that occurs, and one for the pattern."""
        sampling_advice = "" if self.split else "; more samples may help"
        kinds = [
            ("systematic", self.systematic, "most votes agree on a wrong answer; check the gold"),
            ("scattered", self.scattered, f"a correct answer was outvoted{sampling_advice}"),
            ("split", self.split, "the correct votes went to different accepted answers"),
            ("unsolved", self.unsolved, "no sample was correct"),
            ("unclassified", self.too_few_votes, "too few votes to tell the cause"),
        ]
        lines = [
            f"{format_quantity(count, f'{kind} failure')}: {description}."
            for kind, count, description in kinds
            if count
        ]
        if pattern := self.pattern:
            lines.append(
                f"Where {pattern.condition}, {pattern.systematic:,} of {pattern.items:,} items "
                f"fail systematically (corrected p = {pattern.p_value:.1g})."
            )
        return "\n".join(lines)


class WrongConsensus(ResultModel):
    """An item on which more than half of the votes agree on a wrong answer.

    Attributes:
        id: The item's id.
        answer: The winning answer.
        gold: The gold answer.
        votes: The number of votes for `answer`.
        of: The number of votes for any answer.
        fields: The item's fields, except long ones.
    """

    id: str
    answer: str | None
    gold: str
    votes: int
    of: int
    fields: dict[str, Any]


class Agreement(ResultModel):
    """The accuracy at one level of agreement between an item's samples.

    Attributes:
        share: The share of the n samples that voted for the winning answer, rounded down.
        items: The number of items at this level.
        accuracy: The accuracy of those items.
        coverage: The share of all items that are at this level or a higher one.
        covered_accuracy: The accuracy of the items at this level or a higher one.
    """

    share: float
    items: int
    accuracy: float
    coverage: float
    covered_accuracy: float


def build_curve_table(curve: Sequence[CurvePoint], has_votes: bool, full: bool) -> Table:
    """Tabulate the curve. A long curve is shown at geometrically spaced values of k."""
    points = curve
    if len(curve) > _MAX_CURVE_COLUMNS:
        exponents = (index / (_MAX_CURVE_COLUMNS - 1) for index in range(_MAX_CURVE_COLUMNS))
        shown_sample_counts = {round(len(curve) ** exponent) for exponent in exponents}
        points = [point for point in curve if point.k in shown_sample_counts]
    accuracy_label = "vote accuracy" if has_votes else "mean score"
    rows = [
        [accuracy_label, *(format_proportion(point.accuracy) for point in points)],
        ["any correct (pass@k)", *(format_proportion(point.pass_at_k) for point in points)],
    ]
    if full:
        rows.append(["all correct", *(format_proportion(point.all_correct) for point in points)])
    if curve[0].cost_usd is not None:
        rows.append(["cost", *(format_cost(point.cost_usd) for point in points)])
    elif curve[0].tokens is not None:
        rows.append(["tokens", *(format_count(point.tokens) for point in points)])
    return build_table("", ["samples per item (k)", *(str(point.k) for point in points)], rows)


def build_wrong_consensus_table(
    items: Sequence[WrongConsensus], total_count: int, full: bool
) -> Table:
    """List `items`, which are the first of `total_count` items with a wrong consensus."""
    shown_items, title_suffix = limit_rows(items, MAX_SCREEN_ROWS, total_count, full)
    rows = []
    for item in shown_items:
        fields = " ".join(f"{name}={value}" for name, value in item.fields.items() if name != "id")
        rows.append(
            [
                item.id,
                truncate_text(item.answer or "", _MAX_ANSWER_LENGTH),
                truncate_text(item.gold, _MAX_ANSWER_LENGTH),
                f"{item.votes}/{item.of}",
                truncate_text(fields, _MAX_FIELDS_LENGTH),
            ]
        )
    header = [f"item with a wrong consensus{title_suffix}", "answer", "gold", "votes", "fields"]
    return build_table("", header, rows)


def build_agreement_table(levels: Sequence[Agreement]) -> Table:
    """Tabulate the accuracy at each level of agreement."""
    rows = [
        [
            format_proportion(level.share),
            format_count(level.items),
            format_proportion(level.accuracy),
            format_proportion(level.coverage),
            format_proportion(level.covered_accuracy),
        ]
        for level in levels
    ]
    title = "Accuracy by agreement (the share of an item's samples that voted for its answer)"
    header = ["agreement", "items", "accuracy", "items at or above", "accuracy at or above"]
    return build_table(title, header, rows)
