"""A run's summary and indexes, which are built once so that no page needs a pass over the run."""

from array import array
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from harness.analysis.item_results import iter_item_results
from harness.analysis.named_scores import get_scorer_names
from harness.analysis.summary import summarize_run
from harness.messages import get_message_text, to_messages
from harness.storage.run_file import RunFile, open_reader
from harness.storage.viewer_queries import iter_item_fields, iter_item_texts
from harness.viewer.facet_index import Facet, FacetIndex
from harness.viewer.item_status import ItemClassifier, ItemStatus, list_failed_scorers
from harness.viewer.text_index import TextIndex

_MAX_CACHED_SEARCHES = 8
_SCORED_STATUSES = (ItemStatus.CORRECT, ItemStatus.WRONG)


class RunSnapshot:
    """The state of a run file at one moment.

    Attributes:
        version: The value of `read_file_version` when the snapshot was taken.
        item_indices: The index of each item, in the order of `facets` and `find_text`.
        facets: The facets that `ItemFilter` looks up.
        facet_counts: The number of items with each result, kind of failure and failed scorer.
        find_text: `TextIndex.find_text` on the items, cached so that paging repeats no search.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.version = read_file_version(path)
        self.item_indices = array("q")
        self.facets = FacetIndex()
        self.facet_counts: Counter[Facet] = Counter()
        with open_reader(path) as run_file:
            self.summary = summarize_run(run_file)
            self.scorer_names = get_scorer_names(run_file)
            self.field_names = list(next(iter_item_fields(run_file), {}))
            self._index_facets(run_file)
            text_index = TextIndex(_iter_searched_texts(run_file))
        self.find_text = lru_cache(_MAX_CACHED_SEARCHES)(text_index.find_text)

    def count_items_by_value(self, kind: str) -> list[tuple[str, int]]:
        """Return each value of the facet `kind` with its item count, in alphabetical order."""
        counts = self.facet_counts.items()
        return sorted((facet[1], item_count) for facet, item_count in counts if facet[0] == kind)

    def _index_facets(self, run_file: RunFile) -> None:
        classifier = ItemClassifier(run_file)
        results = iter_item_results(run_file)
        for result, fields in zip(results, iter_item_fields(run_file), strict=True):
            status = classifier.get_status(result)
            facets: list[Facet] = [("result", status)]
            facets += [("failure", kind) for kind in classifier.list_failure_kinds(result)]
            if self.scorer_names:
                facets += [("scorer", name) for name in list_failed_scorers(run_file, result)]
            for facet in facets:
                self.facet_counts[facet] += 1
            facets += [("field", name, str(value)) for name, value in fields.items()]
            if status in _SCORED_STATUSES:
                facets.append(("confusion", result.gold, result.answer or ""))
            self.facets.add_item(facets)
            self.item_indices.append(result.item_index)


def _iter_searched_texts(run_file: RunFile) -> Iterator[str]:
    for prompt, other_text in iter_item_texts(run_file):
        yield "\n".join([*map(get_message_text, to_messages(prompt)), other_text])


def read_file_version(path: Path) -> str:
    """Return a string that changes whenever the run file or its write-ahead log is written."""
    parts = []
    for file_path in (path, Path(f"{path}-wal")):
        try:
            status = file_path.stat()
        except FileNotFoundError:
            continue
        if status.st_size:  # a reader may create an empty log
            parts.append(f"{status.st_mtime_ns}-{status.st_size}")
    return "-".join(parts)
