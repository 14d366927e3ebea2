"""Resolves what users write in place of a run file's path: `latest`, `latest~N` or a result."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from harness.errors import InputError
from harness.storage.run_file import open_reader

DEFAULT_RUN_DIRECTORY = Path("runs")
_LATEST_REFERENCE = re.compile(r"(?P<name>latest(?:~(?P<offset>\d*))?)(?P<suffix>@.*)?")


class RunResult(Protocol):
    """A result that names its run file, as a `Summary` does."""

    run: str
    n: int


type RunReference = str | os.PathLike[str] | RunResult


def resolve_run_path(reference: RunReference) -> str:
    """Return the path that `reference` stands for, with any `@` suffix that it has."""
    if not isinstance(reference, str | os.PathLike):
        if not isinstance(getattr(reference, "run", None), str):
            raise InputError(
                f"a {type(reference).__name__} is neither a run's path nor its summary"
            )
        return reference.run
    text = os.fspath(reference)
    match = _LATEST_REFERENCE.fullmatch(text)
    if match is None or Path(text).is_file() or Path(match["name"]).is_file():
        return text
    offset = 0 if match["offset"] is None else int(match["offset"] or 1)
    paths = find_run_files([DEFAULT_RUN_DIRECTORY, Path()])
    if offset >= len(paths):
        raise InputError(
            f"there is no run {match['name']}: ./runs and this directory have {len(paths)} run "
            "files. To see them: harness list"
        )
    return f"{paths[offset]}{match['suffix'] or ''}"


def resolve_run_view(reference: RunReference) -> str:
    """Do the same as `resolve_run_path`, but keep a result's `n` if its run has more samples."""
    path = resolve_run_path(reference)
    if isinstance(reference, str | os.PathLike):
        return path
    with open_reader(path) as run:
        return f"{path}@{reference.n}" if reference.n < run.read_metadata("resolved")["n"] else path


def find_run_files(directories: Iterable[Path]) -> list[Path]:
    """Return the readable run files in `directories`, the most recently created first."""
    creation_times = {}
    for directory in directories:
        for path in directory.glob("*.db"):
            with suppress(InputError), open_reader(path) as run:
                creation_times[path] = run.read_metadata("created")
    return sorted(creation_times, key=creation_times.__getitem__, reverse=True)
