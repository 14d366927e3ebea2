"""The function that lets a judge compare two runs, and its async variant."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from harness.api.running import run, run_async
from harness.errors import InputError
from harness.keywords import RunKeywords
from harness.results.models import Summary
from harness.settings import Generation, drop_unset_keywords
from harness.storage.references import RunReference, resolve_run_path

_UNSUPPORTED_SETTINGS = ("n", "stop", "judge", "params", "batch", "only_wrong")


def pairwise(
    base: RunReference,
    new: RunReference,
    *,
    rubric: str,
    out: str | Path | None = None,
    progress: bool = True,
    **settings: Unpack[RunKeywords],
) -> Summary:
    """Let a judge compare two runs' replies item by item, in both orders, in a new run file.

    Args:
        base: The run to compare against.
        new: The run whose wins are counted.
        rubric: What makes one reply better than the other.
        out: The path of the new run file. By default, a new file in `./runs`.
        progress: Whether to show progress and warnings on stderr.
        **settings: The judge's backend and model, and other settings of `run`.

    Returns:
        A summary with the further keys `wins`, `ties`, `losses`, `win_rate` (whose interval is
        `interval`), `p_value`, `test`, `verdict`, `order_consistency` and `longer_win_rate`.

    Raises:
        InputError: A run is unfinished, the runs share no item, or a setting is invalid.
        Interrupted: Ctrl-C stopped the run.
    """
    return run(
        "pairwise", out=out, progress=progress, **_build_keywords(base, new, rubric, settings)
    )


async def pairwise_async(
    base: RunReference,
    new: RunReference,
    *,
    rubric: str,
    out: str | Path | None = None,
    progress: bool = True,
    **settings: Unpack[RunKeywords],
) -> Summary:
    """Do the same as `pairwise`, on the caller's event loop."""
    keywords = _build_keywords(base, new, rubric, settings)
    return await run_async("pairwise", out=out, progress=progress, **keywords)


def _build_keywords(
    base: RunReference, new: RunReference, rubric: str, settings: Mapping[str, Any]
) -> dict[str, Any]:
    settings = drop_unset_keywords(settings)
    for name in _UNSUPPORTED_SETTINGS:
        if name in settings:
            raise InputError(f"pairwise takes no {name}")
    if not settings.get("backend") and not settings.get("model"):
        raise InputError("pairwise needs a judge. Give --model PROVIDER/MODEL, or --backend")
    params = {"base": resolve_run_path(base), "new": resolve_run_path(new), "rubric": rubric}
    # All calls go to the task's judge, which inherits every other setting of the endpoint.
    judge = {
        name: settings[name]
        for name in (*Generation.model_fields, "extra_body")
        if name in settings
    }
    return {**settings, "params": params, "judge": judge}
