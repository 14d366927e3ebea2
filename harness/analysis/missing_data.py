"""The rule for missing data, which the summary and the comparison share.

An unfinished item has no score. The other items have an accuracy only while the share of
unfinished items is at most `--max-missing`.
"""

from math import ceil

from harness.storage.run_file import RunFile

_SUGGESTION_PRECISION = 1000


def get_max_missing(run: RunFile) -> float:
    """Return the `--max-missing` of a run."""
    return float(run.read_metadata("resolved")["max_missing"])


def is_within_max_missing(missing_count: int, item_count: int, max_missing: float) -> bool:
    """Return whether the finished items may be evaluated without the missing ones."""
    return missing_count < item_count and missing_count / item_count <= max_missing


def compute_required_max_missing(missing_count: int, item_count: int) -> float:
    """Return the lowest three-decimal `--max-missing` that allows `missing_count` items."""
    return ceil(missing_count * _SUGGESTION_PRECISION / item_count) / _SUGGESTION_PRECISION


def format_max_missing_flag(missing_count: int, item_count: int) -> str:
    """Return `--max-missing`, with the required value unless that is 1."""
    share = compute_required_max_missing(missing_count, item_count)
    return f"--max-missing {share:g}" if share < 1 else "--max-missing"
