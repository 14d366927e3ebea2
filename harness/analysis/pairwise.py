"""The figures of a pairwise comparison, from the records of its run."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from harness.analysis.clusters import ClusteredScores
from harness.analysis.distributions import ALPHA
from harness.analysis.statistics import compute_paired_test
from harness.blocks import Block
from harness.rendering.formatting import build_table, format_proportion
from harness.task import Findings


class PairResult(StrEnum):
    """The new reply's result, which is stored as the sample's vote."""

    WIN = "win"
    LOSS = "loss"
    TIE = "tie"
    INCONSISTENT = "inconsistent"  # the two orders disagree, which counts as a tie


PAIR_SCORES = {
    PairResult.WIN: 1.0,
    PairResult.LOSS: 0.0,
    PairResult.TIE: 0.5,
    PairResult.INCONSISTENT: 0.5,
}


def describe_pairwise_results(records: Iterable[dict[str, Any]]) -> Findings | None:
    """Return the figures of the finished pairs, or None if there are none."""
    counts: Counter[PairResult] = Counter()
    longer_reply_won: Counter[bool] = Counter()
    differences = ClusteredScores()
    unfinished_count = 0
    for record in records:
        if record["score"] is None:
            unfinished_count += 1
            continue
        result = PairResult(record["answer"])
        counts[result] += 1
        differences.add_items(2 * PAIR_SCORES[result] - 1, record.get("group"))
        length_difference = len(record["fields"]["new_reply"]) - len(record["fields"]["base_reply"])
        if length_difference and result in (PairResult.WIN, PairResult.LOSS):
            longer_reply_won[(length_difference > 0) == (result is PairResult.WIN)] += 1
    if not counts:
        return None
    decided_count = counts[PairResult.WIN] + counts[PairResult.LOSS]
    test = compute_paired_test(differences.build_clusters(), decided_count)
    verdict = "undecided"
    if test.p_value < ALPHA and not unfinished_count:
        verdict = "better" if test.difference > 0 else "worse"
    figures = {
        "wins": counts[PairResult.WIN],
        "ties": counts[PairResult.TIE] + counts[PairResult.INCONSISTENT],
        "losses": counts[PairResult.LOSS],
        "win_rate": (1 + test.difference) / 2,
        "p_value": test.p_value,
        "test": test.name,
        "verdict": verdict,
        "order_consistency": 1 - counts[PairResult.INCONSISTENT] / counts.total(),
        "longer_win_rate": longer_reply_won[True] / longer_reply_won.total()
        if longer_reply_won
        else None,
    }
    return Findings(figures=figures, blocks=_build_blocks(figures))


def _build_blocks(figures: dict[str, Any]) -> list[Block]:
    rows = [
        ["wins, ties, losses", f"{figures['wins']:,}, {figures['ties']:,}, {figures['losses']:,}"],
        ["same verdict in both orders", format_proportion(figures["order_consistency"])],
        ["decided pairs won by the longer reply", format_proportion(figures["longer_win_rate"])],
    ]
    conclusion = "The judge shows no significant preference"
    if figures["verdict"] != "undecided":
        conclusion = f"The judge finds the new run {figures['verdict']}"
    return [
        build_table(
            "The new run against the base run. The accuracy above is its win rate, in which a "
            "tie is half a win.",
            [],
            rows,
        ),
        f"{conclusion} ({figures['test']}, p = {figures['p_value']:.2g}).",
    ]
