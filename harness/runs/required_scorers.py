"""Lets a caller require named scorers of each task that a run loads, before any call is made."""

from collections.abc import Sequence
from contextvars import ContextVar

from harness.errors import InputError, format_unknown_name

# The command line sets this from `--fail-under`, which is not a setting of the run.
required_scorer_names = ContextVar[Sequence[str]]("required_scorer_names", default=())


def check_required_scorers(scorer_names: Sequence[str]) -> None:
    """Raise `InputError` if a required scorer is not among a task's `scorer_names`."""
    for name in required_scorer_names.get():
        if name not in scorer_names:
            raise InputError(f"--fail-under: {format_unknown_name('scorer', name, scorer_names)}")
