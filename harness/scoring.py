"""The scorer contract: a named check that gives each sample a score from 0 to 1."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from harness.ask import Ask
from harness.item import Item
from harness.messages import Message
from harness.validation import StrictModel


class Score(StrictModel):
    """The result of one scorer on one sample.

    Attributes:
        value: From 0 to 1, or None if the scorer could not decide, which is missing data.
        explanation: Why the sample got this value.
        category: A short name for the kind of failure, such as "timeout". The summary counts them.
    """

    value: Annotated[float, Field(ge=0, le=1)] | None
    explanation: str | None = None
    category: str | None = None


@dataclass(frozen=True, slots=True)
class ScoringContext:
    """Everything that a scorer can read about one sample.

    Attributes:
        item: The item.
        reply: The text of the model's last reply, without its reasoning.
        messages: The conversation that ends with that reply, including tool calls and results.
        metadata: What the backend returned besides the text, such as retrieved sources.
        environment: The sample's instance of a tool class, in its final state, or None.
        ask: The sample's `ask`, through which a scorer can call the judge.
        log_likelihoods: The log-likelihoods of the last request's continuations.
    """

    item: Item
    reply: str
    messages: list[Message]
    metadata: Mapping[str, Any]
    environment: Any
    ask: Ask
    log_likelihoods: Sequence[float] = ()


type Scorer = Callable[[ScoringContext], Awaitable[Score]]
