"""The task contract: supply items, ask the model, and read and score its replies."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from harness.ask import Ask
from harness.blocks import Block
from harness.item import Item
from harness.scoring import Scorer
from harness.validation import StrictModel


class Outcome(NamedTuple):
    """The result of one sample. Free text has only a score; an unreadable reply has neither.

    Attributes:
        vote: The answer in canonical form.
        score: How correct the sample is, from 0 to 1.
    """

    vote: str | None = None
    score: float | None = None


class Findings(StrictModel):
    """An experiment's own results.

    Attributes:
        figures: Further keys for the JSON summary.
        blocks: Sentences, tables and charts to display.
    """

    figures: dict[str, Any]
    blocks: list[Block]


class Preparation(Protocol):
    """What `Task.prepare_run` receives: checkpoints in the run file, and the progress display."""

    def read_checkpoint(self, key: str) -> Any:
        """Return the JSON value that was stored under `key`, or None."""

    def write_checkpoint(self, key: str, value: Any) -> None:
        """Store a JSON value durably, so that `resume` need not compute it again."""

    def report_progress(self, fraction: float, status: str) -> None:
        """Report how much of the remaining work is done, from 0 to 1. It may be called often."""


class Scoring:
    """How a reply is read and scored."""

    def read(self, text: str, item: Item) -> str | None:
        """Return the vote in canonical form, or None if `text` contains no answer."""
        return text.strip() or None

    def score(self, vote: str, item: Item) -> float:
        """Return how correct `vote` is, from 0 to 1."""
        return float(vote == item.gold or vote in item.other_golds)

    def merge(self, votes: list[str]) -> Mapping[str, str]:
        """Map each vote to the first vote that is equivalent to it but spelled differently."""
        return {}


class Task(Scoring):
    """The base class of tasks. Override `items`, and any other method whose default does not fit.

    Attributes:
        calls_model: Whether the task needs a backend.
        labels: The classes of a classification task.
        by: The fields to break the results down by.
        generation: Defaults for `system`, `temperature`, `max_tokens` and `reasoning_effort`.
        judge: The same defaults, plus `backend` and `model`, for a judge. None disables it.
        definition: The settings that determine scoring. `resume` refuses a change to them.
        warnings: Messages to show before the first call and in the summary.
        gold_fields: The fields that reveal the gold answer, which no backend may receive.
        required_capabilities: What the requests need besides text, such as "tools". If it is set,
            each item's first request is checked against the backend before any call.
        primary_scorers: The named scorers whose lowest value replaces the sample's own outcome.
    """

    calls_model: bool = True
    labels: Sequence[str] = ()
    by: Sequence[str] = ()
    generation: Mapping[str, Any] = {}
    judge: Mapping[str, Any] | None = None
    definition: Mapping[str, Any] = {}
    warnings: Sequence[str] = ()
    gold_fields: Sequence[str] = ()
    required_capabilities: Sequence[str] = ()
    primary_scorers: Sequence[str] = ()

    def items(self) -> Iterable[Item]:
        """Return the task's items."""
        raise NotImplementedError("a task needs an items() method")

    def prepare_run(self, preparation: Preparation) -> None:
        """Do long local work, such as training, before the samples. Items may then gain `cells`."""

    async def sample(self, item: Item, ask: Ask) -> Outcome:
        """Take one sample of `item`. Given the same replies, it must send the same prompts."""
        vote = self.read(await self.solve(item, ask), item)
        if vote is None:
            return Outcome()
        return Outcome(str(vote), self.score(str(vote), item))

    async def solve(self, item: Item, ask: Ask) -> str:
        """Return the text to read the answer from, after any number of calls to `ask`."""
        return await ask(item.prompt)

    def get_scorers(self) -> Mapping[str, Scorer]:
        """Return the named scorers to apply to each sample, besides its primary score."""
        return {}

    def findings(self) -> Findings | None:
        """Return an experiment's own results, after the samples.

        An override may have a parameter `records`, which gets the run's full export.
        """
        return None
