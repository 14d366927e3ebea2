"""Checks the input of `--against` and `--precision`, and connects a run to their rule."""

from collections import Counter

from harness.analysis.compared_run import open_comparison_input
from harness.analysis.missing_data import is_within_max_missing
from harness.analysis.pairing import PairedItems, PairKey, match_items
from harness.analysis.sequential_rules import BASE_COLUMN, NEW_COLUMN, PrecisionRule, VerdictRule
from harness.analysis.sequential_statistics import compute_sequential_test
from harness.analysis.statistics import Clusters
from harness.errors import InputError
from harness.runs.sequential import MonitoredRun, ScoreBuffer, shuffle_items
from harness.settings import Settings
from harness.storage.queries import iter_item_headers
from harness.storage.run_file import RunFile


def create_precision_monitor(settings: Settings, precision: float, run: RunFile) -> MonitoredRun:
    """Connect `run` to the rule of `--precision`."""
    headers, unit_sizes = shuffle_items(iter_item_headers(run))
    buffer = ScoreBuffer(PrecisionRule(precision, max(unit_sizes)), unit_sizes, 1)
    return MonitoredRun(buffer, 0, [header.item_index for header in headers], settings.margin)


def create_comparison_monitor(settings: Settings, run: RunFile) -> MonitoredRun:
    """Connect `run`, whose items are committed, to the rule of `--against`.

    Raises:
        InputError: The base run is unreadable or unfinished, or has other items.
    """
    pairs = _read_pairs(settings, run)
    all_headers = list(iter_item_headers(run))
    headers, unit_sizes = shuffle_items(
        header._replace(group=pairs[header.id][2]) for header in all_headers if header.id in pairs
    )
    gate_margin = settings.fail_if_worse
    if gate_margin is not None:
        _check_gate_can_fail(unit_sizes, gate_margin)
    margin = settings.margin
    if gate_margin and "margin" not in settings.model_fields_set:
        margin = gate_margin
    buffer = ScoreBuffer(VerdictRule(margin, gate_margin, max(unit_sizes)), unit_sizes, 2)
    for position, header in enumerate(headers):
        buffer.record_score(BASE_COLUMN, position, pairs[header.id][0])
    headers += [header for header in all_headers if header.id not in pairs]
    return MonitoredRun(buffer, NEW_COLUMN, [header.item_index for header in headers], margin)


def _read_pairs(settings: Settings, run: RunFile) -> dict[str, PairKey]:
    pairs: dict[str, PairKey] = {}
    with open_comparison_input(settings.against) as base, open_comparison_input(run.path) as new:
        if base.unused_ids:
            raise InputError(
                f"--against {settings.against} stopped early, and lacks "
                f"{len(base.unused_ids):,} items. `harness resume` adds them"
            )
        paired = match_items(base, new, pairs)
    _check_base_items(settings, paired)
    return pairs


def _check_base_items(settings: Settings, paired: PairedItems) -> None:
    base = f"--against {settings.against}"
    if not paired.counts:
        raise InputError(f"{base} has no item with the same question and gold as this run")
    if paired.removed_counts and settings.fail_if_worse is not None:
        raise InputError(
            f"{base} has {paired.removed_counts.total():,} items that this run lacks, and "
            "--fail-if-worse requires all of them. Use the same data and the same --limit"
        )
    missing_count = sum(count for (score, _, _), count in paired.counts.items() if score is None)
    if not is_within_max_missing(missing_count, paired.counts.total(), settings.max_missing):
        raise InputError(
            f"{base} has no score for {missing_count:,} of {paired.counts.total():,} items, and "
            f"--max-missing is {settings.max_missing:g}. `harness resume` finishes a run"
        )


def _check_gate_can_fail(unit_sizes: list[int], gate_margin: float) -> None:
    losses: Clusters = Counter((-size, size) for size in unit_sizes)
    _, upper_bound = compute_sequential_test(losses, max(unit_sizes)).interval
    if upper_bound >= -gate_margin:
        raise InputError(
            f"--fail-if-worse {gate_margin:g} cannot detect any drop with --against: there are "
            "too few items or groups, or a few groups contain most of the items"
        )
