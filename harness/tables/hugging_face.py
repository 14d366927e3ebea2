"""Read Hugging Face data sets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.errors import InputError, import_extra, wrap_plugin_errors
from harness.tables.records import convert_records
from harness.tables.row import Row

# The split may contain slices with colons of their own, as in `test[:100]+train[-5:]`.
_REFERENCE = re.compile(
    r"hf:(?P<name>[^:]+)(?::(?P<config>[^:\[]+))?:(?P<split>(?:[^:\[]|\[[^\]]*\])+)"
)


def read_hugging_face(source: str) -> Iterator[Row]:
    """Load and read the data set `hf:OWNER/NAME[:CONFIG]:SPLIT`."""
    reference = _REFERENCE.fullmatch(source)
    if not reference:
        raise InputError(f"{source}: expected hf:OWNER/NAME:SPLIT or hf:OWNER/NAME:CONFIG:SPLIT")
    datasets = import_extra("datasets", "hf")
    with wrap_plugin_errors(f"loading {source}"):
        dataset = datasets.load_dataset(
            reference["name"], reference["config"], split=reference["split"]
        )
        yield from convert_dataset(dataset, source)


def convert_dataset(dataset: Any, source: str) -> Iterator[Row]:
    """Yield the rows of a `datasets.Dataset`, with each `ClassLabel` replaced by its name."""
    features = dataset.features or {}
    class_names = {
        column: feature.names for column, feature in features.items() if hasattr(feature, "names")
    }
    records = (_replace_class_indices(record, class_names) for record in dataset)
    return convert_records(records, source, features)


def _replace_class_indices(
    record: Mapping[str, Any], class_names: Mapping[str, Sequence[str]]
) -> dict[str, Any]:
    result = dict(record)
    for column, names in class_names.items():
        class_index = record[column]
        is_unlabelled = class_index is None or class_index < 0
        result[column] = None if is_unlabelled else names[class_index]
    return result
