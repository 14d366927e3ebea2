"""Builds the JSON data from which report.js renders a run's items."""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterable
from itertools import batched
from typing import Any

from harness.analysis.export import build_record
from harness.analysis.item_results import FailureKind, ItemResult, iter_item_results
from harness.rendering.formatting import format_score
from harness.storage.queries import load_stop_rule
from harness.storage.run_file import RunFile
from harness.viewer.item_status import ItemClassifier, ItemStatus

_MAX_LISTED_ITEMS = 20_000
_MAX_LISTED_SAMPLES = 150_000
_ITEMS_PER_CHUNK = 100
_MAX_PREVIEW_LENGTH = 80


def build_item_listing(
    run_file: RunFile, sample_count: int | None, item_count: int
) -> dict[str, Any]:
    """Build a row per listed item, and the full records in chunks that decompress on demand.

    Args:
        run_file: The run to list.
        sample_count: The number of samples per item to read, or None for all.
        item_count: The number of items in the run, including those that are not listed.
    """
    stop_rule = load_stop_rule(run_file, sample_count)
    max_items = min(_MAX_LISTED_ITEMS, max(_MAX_LISTED_SAMPLES // stop_rule.n, 1))
    classifier = ItemClassifier(run_file, sample_count)
    results = _select_results(iter_item_results(run_file, sample_count), classifier, max_items)
    chunks = batched(results, _ITEMS_PER_CHUNK, strict=False)
    return {
        "itemCount": item_count,
        "systemPrompt": run_file.read_metadata("resolved")["system"],
        "rows": [_build_row(result, classifier) for result in results],
        "chunkSize": _ITEMS_PER_CHUNK,
        "chunks": [_encode_chunk(run_file, chunk) for chunk in chunks],
    }


def _select_results(
    results: Iterable[ItemResult], classifier: ItemClassifier, max_items: int
) -> list[ItemResult]:
    """Select up to `max_items` results, preferring wrong ones, and return them in item order."""
    wrong_results: list[ItemResult] = []
    other_results: list[ItemResult] = []
    for result in results:
        if classifier.get_status(result) is ItemStatus.WRONG:
            wrong_results.append(result)
        elif len(other_results) < max_items:
            other_results.append(result)
        if len(wrong_results) == max_items:
            break
    return sorted([*wrong_results, *other_results][:max_items])


def _build_row(result: ItemResult, classifier: ItemClassifier) -> tuple[str, str, str, str]:
    gold_preview = result.gold[:_MAX_PREVIEW_LENGTH]
    answer_preview = (result.answer or "")[:_MAX_PREVIEW_LENGTH]
    return result.id, gold_preview, answer_preview, _format_outcome(result, classifier)


def _format_outcome(result: ItemResult, classifier: ItemClassifier) -> str:
    status = classifier.get_status(result)
    if status is not ItemStatus.WRONG:
        return status
    failure_kind = classifier.classify_votes(result)
    if failure_kind and failure_kind != FailureKind.TOO_FEW_VOTES:
        return failure_kind
    return format_score(result.score)


def _encode_chunk(run_file: RunFile, results: Iterable[ItemResult]) -> str:
    records = [build_record(run_file, result, "full") for result in results]
    return b64encode(zlib.compress(json.dumps(records).encode(), zlib.Z_BEST_SPEED)).decode()
