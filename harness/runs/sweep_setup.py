"""Creates or reopens all run files of a sweep first, so that bad input is found before any call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from harness.analysis.sweep_membership import find_newest_sweep, write_membership
from harness.client.endpoints import BackendPool
from harness.client.shared_limits import SharedLimits
from harness.errors import InputError
from harness.runs.job import RunJob
from harness.runs.preflight import PreflightError
from harness.runs.preparation import delete_refused_runs, needs_preparation, prepare_new_run
from harness.runs.reopening import ReopenedRun
from harness.runs.resuming import ResumeJob, check_resumable
from harness.runs.setup import RunSetup
from harness.runs.start import create_run, generate_run_path, suggest_reuse
from harness.runs.sweep_plan import PlannedRun, check_credentials_stay_with_one_provider
from harness.runs.sweeps import SweepJob, SweepMember
from harness.settings import BUDGET_SETTINGS, JUDGE_ROLE, get_flag_name
from harness.storage.run_file import RunFile, open_reader, open_writer

# Each of these changes needs all runs to have the same value of the other setting.
_OVERWRITTEN_SETTINGS = {"task": "task", "n": "n", "price": "model", "params": "params"}


@contextmanager
def prepare_sweep(
    plan: Sequence[PlannedRun], directory: Path, show_progress: bool, pool: BackendPool
) -> Iterator[SweepJob]:
    """Create the run files of `plan`, and yield their job. Bad input leaves no file behind."""
    setups = [RunSetup(planned.settings).load_endpoints(pool) for planned in plan]
    _check_judges(plan, setups)
    limits = SharedLimits(plan[0].settings)
    members: list[SweepMember] = []
    should_suggest_reuse = show_progress
    with ExitStack() as stack:
        try:
            for planned, setup in zip(plan, setups, strict=True):
                path = generate_run_path(planned.settings, directory)
                with create_run(setup, path) as run:
                    create_job = partial(RunJob, setup, limits=limits, show_progress=False)
                    members.append(SweepMember(path, setup, run.count_items(), create_job))
                    write_membership(run, planned.membership)
                    run.write_metadata(shares_budget=limits.budget.is_limited)
                    run.commit()
                    should_suggest_reuse = should_suggest_reuse and not suggest_reuse(setup, run)
            job = _create_job(members, plan[0].membership.is_race, show_progress, stack)
        except BaseException:
            for member in members:
                member.path.unlink()
            raise
        try:
            _prepare_members(members, show_progress)
            yield job
        except PreflightError:
            delete_refused_runs([member.path for member in members])
            raise


def _prepare_members(members: Sequence[SweepMember], show_progress: bool) -> None:
    for member in members:
        if needs_preparation(member.setup.task):
            with open_writer(member.path) as run:
                prepare_new_run(member.setup, run, show_progress)


def _create_job(
    members: list[SweepMember], is_race: bool, show_progress: bool, stack: ExitStack
) -> SweepJob:
    if not is_race:
        return SweepJob(members, show_progress)
    from harness.runs.race import RaceJob, check_same_items  # imports NumPy

    check_same_items(members)
    return RaceJob(members, show_progress, stack)


def _check_judges(plan: Sequence[PlannedRun], setups: Sequence[RunSetup]) -> None:
    models = {setup.settings.model_endpoint.model for setup in setups}
    judges = {
        (planned.membership.task, judge.model)
        for planned, setup in zip(plan, setups, strict=True)
        if (judge := setup.settings.endpoints.get(JUDGE_ROLE))
    }
    if len(models) > 1 and len(judges) > len({task for task, _ in judges}):
        raise InputError("each model would be its own judge. Name one with --judge-model")


@contextmanager
def prepare_sweep_resume(
    directory: Path, changes: Mapping[str, Any], trust: bool, show_progress: bool, pool: BackendPool
) -> Iterator[SweepJob]:
    """Check that the newest sweep in `directory` can continue, and yield the job that does it."""
    memberships = find_newest_sweep(directory)
    if not memberships:
        raise InputError(f"{directory} has no runs of a sweep. To see its runs: harness list")
    is_race = next(iter(memberships.values())).is_race and len(memberships) > 1
    _check_changes(list(memberships), changes, is_race)
    changes = _read_sweep_budget(list(memberships)) | dict(changes)
    members = []
    limits = None
    for path in memberships:
        with open_writer(path) as run:  # nothing is committed until every run is checked
            reopened = ReopenedRun("resume", run, _select_changes(run, changes), trust, pool)
            with reopened.suggest_commands():
                check_resumable(reopened, show_progress)
            limits = limits or SharedLimits(reopened.setup.settings)
            limits.add_stored_spend(run, reopened.setup.settings, reopened.setup.endpoints)
            create_job = partial(_create_resume_job, reopened, limits)
            members.append(SweepMember(path, reopened.setup, run.count_items(), create_job))
    with ExitStack() as stack:
        yield _create_job(members, is_race, show_progress, stack)


def _read_sweep_budget(paths: Sequence[Path]) -> dict[str, Any]:
    """Return the limits of a run that still shares them, and was not given limits of its own."""
    for path in paths:
        with open_reader(path) as run:
            if run.read_metadata("shares_budget"):
                return {name: run.read_metadata("resolved")[name] for name in BUDGET_SETTINGS}
    return {}


def _select_changes(run: RunFile, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `changes` without the judge's settings if the run has no judge."""
    has_judge = bool(run.read_metadata("resolved")[JUDGE_ROLE])
    return {name: value for name, value in changes.items() if has_judge or name != JUDGE_ROLE}


def _create_resume_job(reopened: ReopenedRun, limits: SharedLimits, run: RunFile) -> RunJob:
    reopened.run = run
    if reopened.changes.get("limit") or needs_preparation(reopened.setup.task):
        check_resumable(reopened, show_progress=False)  # stores the new items and cells
    run.write_metadata(shares_budget=limits.budget.is_limited)
    return ResumeJob(reopened, limits, show_progress=False)


def _check_changes(paths: Sequence[Path], changes: Mapping[str, Any], is_race: bool) -> None:
    """Refuse a change that would apply one value to runs that the sweep gives different ones."""
    unsupported_names = ("against", "precision", "batch") if is_race else ("against",)
    for name in unsupported_names:
        if changes.get(name):
            raise InputError(f"{get_flag_name(name)} does not apply to this sweep")
    run_settings = []
    for path in paths:
        with open_reader(path) as run:
            run_settings.append(run.read_metadata("resolved"))
    models = [each["model"] or "" for each in run_settings]
    check_credentials_stay_with_one_provider(models, {**run_settings[0], **changes})
    for name, varied_name in _OVERWRITTEN_SETTINGS.items():
        if changes.get(name) and len({str(each[varied_name]) for each in run_settings}) > 1:
            raise InputError(
                f"the runs of this sweep differ in their {varied_name}, so one "
                f"{get_flag_name(name)} does not fit them all. Resume each run file instead"
            )
