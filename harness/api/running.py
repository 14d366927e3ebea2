"""The functions that call a model, and their async variants. Only they start an event loop."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from harness.client.endpoints import BackendPool
from harness.errors import Interrupted
from harness.keywords import ResumeKeywords, RunKeywords, SweepKeywords
from harness.results.models import Estimate, Summary, Sweep
from harness.runs.estimation import EstimateJob
from harness.runs.event_loop import run_until_complete
from harness.runs.job import Job
from harness.runs.rescoring import prepare_rescore
from harness.runs.resuming import prepare_resume
from harness.runs.reuse import resolve_reuse_paths
from harness.runs.start import prepare_run
from harness.runs.sweep_plan import plan_runs
from harness.runs.sweep_setup import prepare_sweep, prepare_sweep_resume
from harness.settings import Settings, drop_unset_keywords
from harness.storage.references import (
    DEFAULT_RUN_DIRECTORY,
    RunReference,
    resolve_run_path,
    resolve_run_view,
)

type _JobFactory[Result] = Callable[[BackendPool], AbstractContextManager[Job[Result]]]


def run(
    task: Any,
    *,
    out: str | Path | None = None,
    progress: bool = True,
    **settings: Unpack[RunKeywords],
) -> Summary:
    """Run a task, and store every call in a new run file.

    Args:
        task: A registered name, the path of a task file, "file.py:name", a `Task`, or a dict
            with the keys of a task file.
        out: The path of the run file. By default, a new file in `./runs`.
        progress: Whether to show progress and warnings on stderr.
        **settings: The run's settings, such as `backend`, `model` and `n`.

    Returns:
        The run's summary. After a budget stop or an outage its `complete` is false.

    Raises:
        InputError: The task, a setting or a credential is invalid.
        Interrupted: Ctrl-C stopped the run.
    """
    return _execute_job(_build_run_factory(task, out, progress, settings))


async def run_async(
    task: Any,
    *,
    out: str | Path | None = None,
    progress: bool = True,
    **settings: Unpack[RunKeywords],
) -> Summary:
    """Do the same as `run`, on the caller's event loop.

    Cancelling it waits for the calls in flight, and cancelling it again abandons them.
    """
    return await _execute_job_async(_build_run_factory(task, out, progress, settings))


def resume(
    run: RunReference,
    *,
    trust: bool = False,
    progress: bool = True,
    **changes: Unpack[ResumeKeywords],
) -> Summary | Sweep:
    """Finish a run, or add samples, items or budget to it. No stored reply is paid for again.

    Args:
        run: The path of the run file, "latest", or the run's summary. For a directory, the
            newest sweep in it is finished.
        trust: Whether to import the Python files and call the addresses that a run file names
            although you did not create it.
        progress: Whether to show progress and warnings on stderr.
        **changes: Settings that replace the stored ones, such as `n`, `limit` or `max_cost`.
            Secrets and Python objects are not stored, so they must be given again.

    Returns:
        The run's summary, or for a directory the sweep's result.

    Raises:
        InputError: The task or a setting would change the stored requests or their scores.
        Interrupted: Ctrl-C stopped the run.
    """
    return _execute_job(_build_resume_factory(run, trust, progress, changes))


async def resume_async(
    run: RunReference,
    *,
    trust: bool = False,
    progress: bool = True,
    **changes: Unpack[ResumeKeywords],
) -> Summary | Sweep:
    """Do the same as `resume`, on the caller's event loop."""
    return await _execute_job_async(_build_resume_factory(run, trust, progress, changes))


def rescore(
    run: RunReference,
    *,
    trust: bool = False,
    progress: bool = True,
    **changes: Unpack[ResumeKeywords],
) -> Summary:
    """Read and judge a run's stored replies again, without calling the model.

    Args:
        run: The path of the run file, "latest", or the run's summary.
        trust: As for `resume`.
        progress: Whether to show progress and warnings on stderr.
        **changes: Settings that replace the stored ones, such as `params` or `judge`.

    Returns:
        The run's summary, whose `changed` lists the items with a new answer or score.

    Raises:
        InputError: The task would now send other prompts. The old scores are kept.
        Interrupted: Ctrl-C stopped the run.
    """
    return _execute_job(_build_rescore_factory(run, trust, progress, changes))


async def rescore_async(
    run: RunReference,
    *,
    trust: bool = False,
    progress: bool = True,
    **changes: Unpack[ResumeKeywords],
) -> Summary:
    """Do the same as `rescore`, on the caller's event loop."""
    return await _execute_job_async(_build_rescore_factory(run, trust, progress, changes))


def sweep(
    task: Any,
    *,
    out: str | Path | None = None,
    progress: bool = True,
    **settings: Unpack[SweepKeywords],
) -> Sweep:
    """Run tasks with several sample counts, seeds, models or parameters, under one budget.

    Args:
        task: As for `run`, or a list of tasks.
        out: The directory for the run files. By default, `./runs`.
        progress: Whether to show progress and warnings on stderr.
        **settings: The settings of `run`, and what to vary: a list for `n`, `seeds` or `repeats`,
            `models` with their `prices`, and task parameters as in `vary={"shots": [0, 5]}`.
            With `race=True`, each candidate is dropped once another is shown to be better.

    Returns:
        The summary of each run, their means over the seeds, and the leaderboard.

    Raises:
        InputError: A task or a setting is invalid, or every run failed with an input error.
        Interrupted: Ctrl-C stopped the sweep.
    """
    return _execute_job(_build_sweep_factory(task, out, progress, settings))


async def sweep_async(
    task: Any,
    *,
    out: str | Path | None = None,
    progress: bool = True,
    **settings: Unpack[SweepKeywords],
) -> Sweep:
    """Do the same as `sweep`, on the caller's event loop."""
    return await _execute_job_async(_build_sweep_factory(task, out, progress, settings))


def dry_run(task: Any, *, sweep: bool = False, **settings: Unpack[SweepKeywords]) -> Estimate:
    """Estimate a run without making any call.

    Args:
        task: As for `run`.
        sweep: Whether `settings` describe a sweep.
        **settings: The settings of `run` or `sweep`.

    Returns:
        The first prompt, and the range of the calls, tokens and cost.

    Raises:
        InputError: The task or a setting is invalid.
    """
    try:
        return _execute_job(_build_estimate_factory(task, sweep, settings))
    except Interrupted:
        raise KeyboardInterrupt from None  # a partial estimate would be too low


async def dry_run_async(
    task: Any, *, sweep: bool = False, **settings: Unpack[SweepKeywords]
) -> Estimate:
    """Do the same as `dry_run`, on the caller's event loop."""
    return await _execute_job_async(_build_estimate_factory(task, sweep, settings))


def _build_run_factory(
    task: Any, out: str | Path | None, progress: bool, keywords: Mapping[str, Any]
) -> _JobFactory[Summary]:
    settings = Settings.from_keywords({"task": task, **_normalize_keywords(keywords)})
    return partial(prepare_run, settings, Path(out) if out else None, progress)


def _build_sweep_factory(
    task: Any, out: str | Path | None, progress: bool, keywords: Mapping[str, Any]
) -> _JobFactory[Sweep]:
    plan = plan_runs({"task": task, **_normalize_keywords(keywords)})
    return partial(prepare_sweep, plan, Path(out or DEFAULT_RUN_DIRECTORY), progress)


def _build_resume_factory(
    run: RunReference, trust: bool, progress: bool, changes: Mapping[str, Any]
) -> _JobFactory[Summary | Sweep]:
    path = Path(resolve_run_path(run))
    prepare = prepare_sweep_resume if path.is_dir() else prepare_resume
    return partial(prepare, path, _normalize_keywords(changes), trust, progress)


def _build_rescore_factory(
    run: RunReference, trust: bool, progress: bool, changes: Mapping[str, Any]
) -> _JobFactory[Summary]:
    path = Path(resolve_run_path(run))
    return partial(prepare_rescore, path, _normalize_keywords(changes), trust, progress)


def _build_estimate_factory(
    task: Any, is_sweep: bool, keywords: Mapping[str, Any]
) -> _JobFactory[Estimate]:
    keywords = {"task": task, **_normalize_keywords(keywords)}
    if is_sweep:
        runs = [planned.settings for planned in plan_runs(keywords)]
    else:
        runs = [Settings.from_keywords(keywords)]
    return lambda pool: nullcontext(EstimateJob(runs, pool))


def _normalize_keywords(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Drop None values, and resolve "latest" and the like before a new run changes its meaning."""
    resolved = drop_unset_keywords(keywords)
    if references := keywords.get("reuse"):
        is_list = isinstance(references, list | tuple)
        resolved["reuse"] = resolve_reuse_paths(references if is_list else [references])
    if reference := keywords.get("only_wrong"):
        resolved["only_wrong"] = resolve_run_view(reference)
    if reference := keywords.get("against"):
        view = resolve_run_view(reference)
        # The run file makes only plain paths absolute, and `resume` also has to find RUN@K.
        resolved["against"] = str(Path(view).absolute()) if "@" in view else view
    return resolved


def _execute_job[Result](create_job: _JobFactory[Result]) -> Result:
    """The job is prepared outside the loop, so a plug-in may call `asyncio.run` as it loads."""
    pool = BackendPool()
    with create_job(pool) as job:
        was_interrupted = run_until_complete(_execute_and_close(job, pool))
        result = job.finish()
    if was_interrupted:
        raise Interrupted(result)
    return result


async def _execute_job_async[Result](create_job: _JobFactory[Result]) -> Result:
    pool = BackendPool()
    with create_job(pool) as job:
        await _execute_and_close(job, pool)
        return job.finish()


async def _execute_and_close(job: Job[Any], pool: BackendPool) -> None:
    try:
        await job.execute()
    finally:
        await pool.aclose()
