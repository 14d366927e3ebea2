"""Selects the rows of a run's item table."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from harness.viewer.facet_index import Facet
from harness.viewer.item_status import ItemStatus
from harness.viewer.snapshot import RunSnapshot
from harness.viewer.text_index import MAX_SEARCH_LENGTH


class ItemFilter(BaseModel, frozen=True):
    """The query parameters of the item table. An item must match all that are set.

    Attributes:
        search: Text in the id, gold, prompt or a reply.
        result: The item's status.
        failure: One of the item's kinds of failure.
        scorer: A named scorer that did not give a 1 to some sample.
        field: The name of a field that must equal `value`.
        gold: The gold of a cell of the confusion matrix.
        answer: The answer of that cell; "" for no answer.
    """

    search: str = Field("", max_length=MAX_SEARCH_LENGTH)
    result: ItemStatus | Literal[""] = ""
    failure: str = ""
    scorer: str = ""
    field: str = ""
    value: str = ""
    gold: str | None = None
    answer: str = ""

    def select_items(self, snapshot: RunSnapshot) -> list[int]:
        """Return the indices of the matching items in ascending order."""
        is_match = np.ones(len(snapshot.item_indices), np.bool)
        for facet in self._iter_facets():
            is_match &= snapshot.facets.find_facet(facet)
        if text := self.search.strip():
            is_match &= snapshot.find_text(text)
        matching_indices: list[int] = np.asarray(snapshot.item_indices)[is_match].tolist()
        return matching_indices

    def _iter_facets(self) -> Iterator[Facet]:
        if self.result:
            yield "result", self.result
        if self.failure:
            yield "failure", self.failure
        if self.scorer:
            yield "scorer", self.scorer
        if self.field:
            yield "field", self.field, self.value
        if self.gold is not None:
            yield "confusion", self.gold, self.answer
