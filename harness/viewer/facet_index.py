"""Finds the items that have a facet, such as a result or a value of a field."""

from array import array

import numpy as np
from numpy.typing import NDArray

type Facet = tuple[str, ...]  # its kind, then its values: ("field", "topic", "algebra")


class FacetIndex:
    """The facets of each item. Only their 64-bit hashes are kept, because a value may be long."""

    def __init__(self) -> None:
        self._hashes = array("q")
        self._end_offsets = array("q")

    def add_item(self, facets: list[Facet]) -> None:
        """Append an item that has `facets`."""
        self._hashes.extend(map(hash, facets))
        self._end_offsets.append(len(self._hashes))

    def find_facet(self, facet: Facet) -> NDArray[np.bool]:
        """Return for each item whether it has `facet`."""
        offsets = np.flatnonzero(np.asarray(self._hashes) == hash(facet))
        has_facet = np.zeros(len(self._end_offsets), np.bool)
        has_facet[np.searchsorted(self._end_offsets, offsets, side="right")] = True
        return has_facet
