"""Items whose result differs between two runs, or after `rescore`."""

from collections.abc import Iterator, Sequence

from harness.blocks import Block, Table, VerbatimText
from harness.errors import truncate_text
from harness.rendering.formatting import build_table, format_score, limit_rows
from harness.results.base import MAX_SCREEN_ROWS, ResultModel

_MAX_ANSWER_LENGTH = 24
_MAX_REPLY_LENGTH = 300


class Change(ResultModel):
    """One item whose answer or score changed.

    Attributes:
        id: The item's id.
        gold: The gold answer, or None if both sides are brief exports.
        answer: The answers before and after.
        score: The scores before and after.
        replies: In a comparison of judged runs, the model's replies before and after.
        reasons: In a comparison of judged runs, the judge's replies before and after.
    """

    id: str
    gold: str | None
    answer: tuple[str | None, str | None]
    score: tuple[float, float]
    replies: tuple[str | None, str | None] | None = None
    reasons: tuple[str | None, str | None] | None = None

    def describe_judged_replies(self, full: bool) -> Iterator[Block]:
        """Yield the replies and the judge's reasons, if there are any; in full if `full`."""
        if not (self.replies and self.reasons):
            return
        lines = [f"Item {self.id}"]
        sides = zip(("base", "new"), self.score, self.replies, self.reasons, strict=True)
        for role, score, reply, reason in sides:
            texts = {f"{role} reply ({format_score(score)})": reply, f"{role} judge": reason}
            for label, text in texts.items():
                if text is not None:
                    shown_text = text if full else truncate_text(text, _MAX_REPLY_LENGTH)
                    lines.append(f"[{label}] {shown_text}")
        yield VerbatimText("\n".join(lines))


def build_changes_table(
    title: str, changes: Sequence[Change], total_count: int, full: bool
) -> Table:
    """List `changes`, which are the first of `total_count` changed items."""
    shown_changes, title_suffix = limit_rows(changes, 2 * MAX_SCREEN_ROWS, total_count, full)
    rows = []
    for change in shown_changes:
        answers = [change.gold, *change.answer]
        answer_cells = [truncate_text(answer or "-", _MAX_ANSWER_LENGTH) for answer in answers]
        rows.append([change.id, *answer_cells, " -> ".join(map(format_score, change.score))])
    header = ["item", "gold", "answer before", "answer after", "result"]
    return build_table(title + title_suffix, header, rows)
