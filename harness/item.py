"""One question of a task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from harness.errors import format_unknown_name
from harness.messages import Prompt


@dataclass(slots=True)
class Item:
    """One question. It passes through the run file, so it may hold only JSON values.

    Attributes:
        id: A unique name.
        prompt: A text or a list of messages.
        gold: The correct answer, in the form that `Task.read` returns.
        fields: Values for breakdowns and for the search for failure patterns.
        group: A key shared by related items, which then count as one piece of evidence.
        other_golds: Further accepted answers.
        choices: The options of a multiple-choice question.
        cells: An experiment's predictions for this item, by cell.
        system: This item's system prompt, used unless the run sets one.
    """

    id: str
    prompt: Prompt
    gold: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)
    group: str | None = None
    other_golds: Sequence[str] = ()
    choices: Sequence[str] = ()
    cells: Mapping[str, Sequence[str]] | None = None
    system: str | None = None

    def __new__(cls, *values: Any, **keywords: Any) -> Self:
        """Name the known fields in the error for an unknown keyword."""
        for name in keywords:
            if name not in cls.__dataclass_fields__ and cls is Item:
                raise TypeError(format_unknown_name("field", name, cls.__dataclass_fields__))
        return object.__new__(cls)
