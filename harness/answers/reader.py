"""The base class of the readers."""

from collections.abc import Sequence

from harness.item import Item
from harness.messages import get_message_text
from harness.task import Scoring


class Reader(Scoring):
    """Converts replies and gold answers of one kind to votes. `read` never uses the gold."""

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        """Return the gold answer `text` in the canonical form of a vote.

        Args:
            text: The gold answer as the data file has it.
            choices: The options of a multiple-choice item.

        Raises:
            ValueError: `text` is not exactly one answer of this kind.
        """
        raise NotImplementedError


def get_accepted_golds(item: Item) -> tuple[str, ...]:
    return (item.gold, *item.other_golds)


def get_question(item: Item | None) -> str:
    """Return the text of the prompt's last user message, which excludes few-shot turns."""
    if item is None:
        return ""
    if isinstance(item.prompt, str):
        return item.prompt
    texts = (get_message_text(turn) for turn in reversed(item.prompt) if turn["role"] == "user")
    return next(texts, "")
