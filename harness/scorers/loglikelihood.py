"""Selects the option of a multiple-choice question from its continuations' log-likelihoods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

from harness.item import Item
from harness.scoring import Score, ScoringContext


def select_best_option(values: Sequence[float]) -> str:
    """Return the letter of the first option with the highest value."""
    return ascii_uppercase[values.index(max(values))]


@dataclass(frozen=True)
class LengthNormalizedScorer:
    """Passes if a correct option has the highest log-likelihood per character.

    Attributes:
        list_option_texts: Returns the text that was scored for each of an item's options.
    """

    list_option_texts: Callable[[Item], Sequence[str]]

    async def __call__(self, context: ScoringContext) -> Score:
        item = context.item
        pairs = zip(context.log_likelihoods, self.list_option_texts(item), strict=True)
        letter = select_best_option([value / max(len(text), 1) for value, text in pairs])
        return Score(
            value=float(letter in (item.gold, *item.other_golds)),
            explanation=f"option {letter} has the highest log-likelihood per character",
        )
