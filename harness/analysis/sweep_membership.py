"""What a run file records about its sweep, so that the sweep can be read from a directory."""

from pathlib import Path
from typing import NamedTuple

from harness.storage.references import find_run_files
from harness.storage.run_file import RunFile, open_reader

_METADATA_KEY = "sweep"


class SweepMembership(NamedTuple):
    """A run's role in a sweep.

    Attributes:
        sweep_id: The same random text in all runs of the sweep.
        run_index: The run's index in the sweep's plan.
        task: The label of its task.
        variant: The label of its model and parameters.
        smaller_sample_counts: The smaller values of n, whose results are read from this run.
        is_race: Whether the sweep is a race.
    """

    sweep_id: str
    run_index: int
    task: str
    variant: str
    smaller_sample_counts: list[int]
    is_race: bool


def read_membership(run: RunFile) -> SweepMembership | None:
    """Return the run's membership, or None if it is not part of a sweep."""
    values = run.read_metadata(_METADATA_KEY)
    return SweepMembership(**values) if values else None


def write_membership(run: RunFile, membership: SweepMembership) -> None:
    """Store the run's membership."""
    run.write_metadata(**{_METADATA_KEY: membership._asdict()})


def find_newest_sweep(directory: Path) -> dict[Path, SweepMembership]:
    """Return the runs of the newest sweep in `directory` in planned order, if there is one."""
    members = []
    for path in find_run_files([directory]):
        with open_reader(path) as run:
            if membership := read_membership(run):
                members.append((path, membership))
    newest = [member for member in members if member[1].sweep_id == members[0][1].sweep_id]
    return dict(sorted(newest, key=lambda member: member[1].run_index))
