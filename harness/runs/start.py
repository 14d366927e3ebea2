"""Starts a new run."""

import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness.client.endpoints import BackendPool
from harness.client.shared_limits import SharedLimits
from harness.errors import InputError
from harness.plugins import get_display_name
from harness.rendering.progress import print_warning
from harness.runs.items import iter_task_rows
from harness.runs.job import RunJob, create_monitored_run
from harness.runs.preflight import PreflightError
from harness.runs.preparation import delete_refused_runs, prepare_new_run
from harness.runs.reuse import find_run_to_reuse
from harness.runs.setup import RunSetup
from harness.runs.signing import sign_run
from harness.runs.wrong_items import select_wrong_items
from harness.settings import MODEL_ROLE, Settings
from harness.storage.items import insert_items
from harness.storage.references import DEFAULT_RUN_DIRECTORY
from harness.storage.run_file import RunFile, open_writer

_MAX_NAME_PART_LENGTH = 40


@contextmanager
def prepare_run(
    settings: Settings, path: Path | None, show_progress: bool, pool: BackendPool
) -> Iterator[RunJob]:
    """Create a run file at `path`, and yield the job that takes its samples."""
    setup = RunSetup(settings).load_endpoints(pool)
    path = path or generate_run_path(settings)
    try:
        with create_run(setup, path) as run:
            if show_progress:
                suggest_reuse(setup, run)
            job = RunJob(setup, run, SharedLimits(setup.settings), show_progress)
            try:
                job.monitored_run = create_monitored_run(setup.settings, run)
            except InputError as error:
                raise PreflightError(str(error)) from error
            prepare_new_run(setup, run, show_progress)
            yield job
    except PreflightError:
        delete_refused_runs([path])
        raise


def suggest_reuse(setup: RunSetup, run: RunFile) -> bool:
    """Warn if a recent run has already paid for some of this run's requests. Return True if so."""
    model = setup.endpoints.get(MODEL_ROLE)
    if setup.settings.reuse or model is None or getattr(model.backend, "offline", False):
        return False
    path = find_run_to_reuse(run, [DEFAULT_RUN_DIRECTORY, run.path.parent])
    if path:
        print_warning(
            f"{path} already has replies to some of these requests. To take them instead of "
            f"paying again, add: --reuse {shlex.quote(str(path))}"
        )
    return path is not None


def generate_run_path(settings: Settings, directory: Path = DEFAULT_RUN_DIRECTORY) -> Path:
    """Return an unused path whose name has the task, the model and the time."""
    endpoint = settings.model_endpoint
    parts = [get_display_name(settings.task)]
    if endpoint.model or endpoint.backend:
        parts.append(endpoint.model or get_display_name(endpoint.backend))
    parts = [*map(_to_file_name_part, parts), time.strftime("%Y%m%d-%H%M%S"), os.urandom(3).hex()]
    return directory / f"{'-'.join(parts)}.db"


def _to_file_name_part(name: str) -> str:
    name = re.sub(r"\.(ya?ml|py)\b", "", name)
    return re.sub(r"[^\w.]+", "-", name)[:_MAX_NAME_PART_LENGTH].strip("-.")


@contextmanager
def create_run(setup: RunSetup, path: Path) -> Iterator[RunFile]:
    """Create a run file with the task's items. Bad input leaves no file behind."""
    if path.is_dir():
        raise InputError(f"--out {path} is a directory. Name the run file, as in {path / 'run.db'}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise InputError(
            f"{path} exists, and is never overwritten. `harness resume` continues it"
        ) from None
    with ExitStack() as stack:
        try:
            run = stack.enter_context(open_writer(path, create=True))
            item_ids = select_wrong_items(setup.settings.only_wrong, setup.task)
            insert_items(run, iter_task_rows(setup.task, setup.settings.limit, item_ids, run))
            run.write_metadata(item_ids=item_ids)
            run.write_metadata(
                id=os.urandom(16).hex(), created=time.time(), **setup.build_metadata()
            )
            sign_run(run)
            run.commit()
        except BaseException:
            stack.close()
            path.unlink()
            raise
        yield run
