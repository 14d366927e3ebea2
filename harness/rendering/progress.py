"""Shows a run's progress on stderr: a bar on a terminal or in a notebook, log lines otherwise."""

import sys
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple, Self

from harness.rendering.escaping import escape_control_characters, escape_line
from harness.rendering.formatting import format_proportion

if TYPE_CHECKING:
    from harness.rendering.progress_bar import ProgressBar

_BAR_DELAY_SECONDS = 0.5
_FIRST_LOG_DELAY_SECONDS = 2.0
_LOG_INTERVAL_SECONDS = 10.0


class ProgressUpdate(NamedTuple):
    """A snapshot of a run.

    Attributes:
        finished_items: The number of items that have all their samples.
        total_items: The number of items in the run.
        accuracy: The mean score of the finished items, or None if there are none.
        tokens: The number of tokens used so far.
        status: What the run is waiting for, or "".
        stopping: Whether the run was cancelled and is waiting for its in-flight calls.
    """

    finished_items: int
    total_items: int
    accuracy: float | None
    tokens: int
    status: str = ""
    stopping: bool = False


def print_warning(text: str) -> None:
    """Print "warning: `text`" to stderr. During a run, use `ProgressDisplay.print_warning`."""
    print_status(f"warning: {text}")


def print_status(text: str) -> None:
    """Print `text` to stderr, without control characters."""
    print(escape_control_characters(text), file=sys.stderr, flush=True)


class ProgressDisplay:
    """A context manager that displays progress, and erases the bar on exit.

    It starts no thread and installs no signal handler, so any one thread may use it.
    """

    def __init__(self, description: str) -> None:
        self._description = description
        self._is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._start_time = monotonic()
        delay = _BAR_DELAY_SECONDS if self._is_interactive else _FIRST_LOG_DELAY_SECONDS
        self._next_output_time = self._start_time + delay
        self._was_stopping = False
        self._bar: ProgressBar | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._clear_bar()

    def update(self, progress: ProgressUpdate) -> None:
        """Display `progress` if output is due, or if the run has just begun to stop."""
        now = monotonic()
        began_stopping = progress.stopping and not self._was_stopping
        self._was_stopping = progress.stopping
        if now < self._next_output_time and not began_stopping:
            return
        if self._is_interactive:
            self._draw_bar(progress)
        else:
            self._print_log_line(progress, now - self._start_time)
            self._next_output_time = now + _LOG_INTERVAL_SECONDS

    def print_warning(self, text: str) -> None:
        """Print a warning on its own line. The next update redraws the bar below it."""
        self._clear_bar()
        print_warning(text)

    def _draw_bar(self, progress: ProgressUpdate) -> None:
        if self._bar is None:
            from harness.rendering.progress_bar import ProgressBar

            self._bar = ProgressBar(self._description, progress.finished_items)
        if progress.stopping:
            self._bar.draw_message(progress.status)
        else:
            details = " | ".join(filter(None, [*_format_totals(progress), progress.status]))
            self._bar.draw(progress.finished_items, progress.total_items, details)

    def _clear_bar(self) -> None:
        if self._bar is not None:
            self._bar.clear()

    def _print_log_line(self, progress: ProgressUpdate, elapsed_seconds: float) -> None:
        parts = [
            self._description,
            f"{progress.finished_items:,}/{progress.total_items:,} items",
            *_format_totals(progress),
            f"{elapsed_seconds:.0f} s",
            progress.status,
        ]
        print(escape_line(" | ".join(filter(None, parts))), file=sys.stderr, flush=True)


def _format_totals(progress: ProgressUpdate) -> list[str]:
    totals = []
    if progress.accuracy is not None:
        totals.append(f"{format_proportion(progress.accuracy)} correct")
    if progress.tokens:
        totals.append(f"{progress.tokens:,} tokens")
    return totals
