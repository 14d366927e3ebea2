"""Expands a sweep into its runs: one for each task, model, task parameter, seed and n."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

from harness.analysis.sweep_membership import SweepMembership
from harness.errors import InputError, truncate_text
from harness.plugins import get_display_name
from harness.runs.setup import PROVIDER_BACKEND, load_task
from harness.settings import (
    JUDGE_ROLE,
    MAX_RACE_CANDIDATE_COUNT,
    MAX_SAMPLE_COUNT,
    MAX_SWEEP_RUN_COUNT,
    Settings,
    SweepSettings,
    get_flag_name,
)
from harness.validation import validate_input

_MAX_LABEL_VALUE_LENGTH = 24


class PlannedRun(NamedTuple):
    """One run of a sweep.

    Attributes:
        settings: Its settings.
        membership: What its run file records about the sweep.
    """

    settings: Settings
    membership: SweepMembership


def plan_runs(keywords: Mapping[str, Any]) -> list[PlannedRun]:
    """Return the runs that the keywords of `sweep` describe."""
    run_keywords = dict(keywords)
    sweep_keywords = {
        name: run_keywords.pop(name) for name in SweepSettings.model_fields if name in keywords
    }
    sweep = validate_input(SweepSettings, sweep_keywords)
    base = Settings.from_keywords(run_keywords)
    if base.against:
        raise InputError("--against compares one run with a base run. For a sweep, use --race")
    tasks = _build_task_keywords(run_keywords)

    sample_counts = sorted(set(sweep.n))
    # Where an item stops depends on n, so early stopping cannot read a smaller n from a larger.
    is_nested = not (sweep.independent or sweep.race or base.precision) and base.stop == "never"
    executed_sample_counts = sample_counts[-1:] if is_nested else sample_counts
    smaller_sample_counts = sample_counts[:-1] if is_nested else []
    seeds = _choose_seeds(sweep, base.seed, sample_counts[-1])
    grid = list(product(tasks.items(), _build_variants(sweep, base), seeds, executed_sample_counts))
    if len(grid) > MAX_SWEEP_RUN_COUNT:
        raise InputError(
            f"this sweep has {len(grid):,} runs, and the limit is {MAX_SWEEP_RUN_COUNT:,}"
        )
    if sweep.race:
        _check_race(base, len(tasks) * len(seeds), len(grid))
    sweep_id = os.urandom(16).hex()
    plan = []
    for index, ((task, task_keywords), (variant, overrides), seed, n) in enumerate(grid):
        settings = Settings.from_keywords({**task_keywords, **overrides, "seed": seed, "n": n})
        membership = SweepMembership(
            sweep_id, index, task, variant, smaller_sample_counts, sweep.race
        )
        plan.append(PlannedRun(settings, membership))
    return plan


def _build_task_keywords(keywords: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the keywords of each task, by a label that is unique within the sweep."""
    tasks = keywords["task"] if isinstance(keywords["task"], list | tuple) else [keywords["task"]]
    if not tasks:
        raise InputError("a sweep needs at least one task")
    keywords_by_label = {}
    for number, task in enumerate(tasks, 1):
        if task in tasks[: number - 1]:
            raise InputError(f"the task {get_display_name(task)} is given twice")
        task_keywords = {**keywords, "task": task}
        label = get_display_name(Settings.from_keywords(task_keywords).task)
        keywords_by_label[f"{label}#{number}" if label in keywords_by_label else label] = (
            task_keywords
        )
    if len(tasks) > 1 and keywords.get(JUDGE_ROLE):
        _remove_unused_judges(list(keywords_by_label.values()))
    return keywords_by_label


def _remove_unused_judges(task_keywords: list[dict[str, Any]]) -> None:
    """Apply the judge's flags only to the tasks that have a judge, if there are any."""
    without_judge = [
        keywords
        for keywords in task_keywords
        if load_task(Settings.from_keywords(keywords)).judge is None
    ]
    if len(without_judge) < len(task_keywords):
        for keywords in without_judge:
            del keywords[JUDGE_ROLE]


def _check_race(base: Settings, runs_per_candidate: int, run_count: int) -> None:
    if runs_per_candidate > 1:
        raise InputError("--race takes one task and one seed, because each candidate is one run")
    if not 2 <= run_count <= MAX_RACE_CANDIDATE_COUNT:
        raise InputError(
            f"--race needs 2 to {MAX_RACE_CANDIDATE_COUNT} candidates, and this sweep has "
            f"{run_count:,}. Repeat --model or -p, or give several values of -n"
        )
    if base.precision or base.batch:
        raise InputError("--race cannot be combined with --precision or --batch")


def _build_variants(sweep: SweepSettings, base: Settings) -> list[tuple[str, dict[str, Any]]]:
    """Return the label and the keywords of each combination of a model and parameters."""
    variants = {}
    for model, values in product(_build_model_keywords(sweep, base), product(*sweep.vary.values())):
        params = dict(zip(sweep.vary, values, strict=True))
        labels = [
            _format_parameter_label(name, value, sweep.vary[name]) for name, value in params.items()
        ]
        label = " ".join(filter(None, [model.get("model"), *labels]))
        if label in variants:
            raise InputError(f"the candidate {label} is given twice. To repeat it, use --repeats")
        variants[label] = {**model, "params": base.params | params}
    return list(variants.items())


def _build_model_keywords(sweep: SweepSettings, base: Settings) -> list[dict[str, Any]]:
    has_several_models = len(sweep.models) > 1
    has_one_price_for_all = has_several_models and base.model_endpoint.price
    if has_one_price_for_all or (sweep.prices and len(sweep.prices) != len(sweep.models)):
        raise InputError("give one --price for each --model, in the same order")
    if has_several_models and len(base.model_endpoint.base_url) > 1:
        raise InputError(
            "a repeated --base-url names replicas, and every model would go to all of them. Run "
            "each model at its own address, and `harness compare` or `report` the runs"
        )
    check_credentials_stay_with_one_provider(sweep.models, base.to_keywords())
    if sweep.prices:
        pairs = zip(sweep.models, sweep.prices, strict=True)
        return [{"model": model, "price": price} for model, price in pairs]
    return [{"model": model} for model in sweep.models] or [{}]


def _format_parameter_label(name: str, value: Any, all_values: Sequence[Any]) -> str:
    """Return `name=value`, or the value's position, as in `prompt#2`, if the value is long."""
    text = str(value)
    if truncate_text(text, _MAX_LABEL_VALUE_LENGTH) == text:
        return f"{name}={text}"
    return f"{name}#{all_values.index(value) + 1}"


def check_credentials_stay_with_one_provider(
    models: Iterable[str], keywords: Mapping[str, Any]
) -> None:
    """Raise `InputError` if the prefixes of `models` select several servers for one credential."""
    providers = sorted({model.partition("/")[0] for model in models})
    has_own_backend = keywords.get("backend", PROVIDER_BACKEND) != PROVIDER_BACKEND
    if len(providers) <= 1 or has_own_backend or keywords.get("base_url"):
        return
    for name in ("api_key_env", "headers"):
        if keywords.get(name):
            raise InputError(
                f"{get_flag_name(name)} would be sent to each of {', '.join(providers)}. Set "
                "each provider's own NAME_API_KEY, or run the providers separately"
            )


def _choose_seeds(sweep: SweepSettings, first_seed: int, n: int) -> list[int]:
    if sweep.seeds and sweep.repeats > 1:
        raise InputError("give --seeds or --repeats, not both")
    seeds = sweep.seeds or [first_seed + index * MAX_SAMPLE_COUNT for index in range(sweep.repeats)]
    for low, high in pairwise(sorted(seeds)):
        if high - low < n:
            raise InputError(
                f"the seeds {low} and {high} are closer than n = {n}, so their runs would share "
                "samples. Choose seeds further apart, or use --repeats"
            )
    return seeds
