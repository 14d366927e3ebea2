"""A one-line rich progress bar on stderr.

The line is redrawn with a carriage return, not with `rich.live.Live`, which hides the cursor
(a killed process would not restore it) and needs ipywidgets in a notebook.
"""

import sys

from rich.console import Console
from rich.progress import Progress, TimeRemainingColumn
from rich.progress_bar import ProgressBar as RichProgressBar
from rich.text import Text

from harness.rendering.escaping import escape_line
from harness.rendering.terminal import is_color_disabled

_BAR_WIDTH = 12
_MAX_DESCRIPTION_WIDTH = 16
_MIN_WIDTH_FOR_DESCRIPTION = 100


class ProgressBar:
    """Draws the finished share of the items, and the estimated remaining time."""

    def __init__(self, description: str, finished_items: int) -> None:
        self._console = Console(
            stderr=True,
            force_terminal=True,
            force_jupyter=False,
            color_system=None if is_color_disabled() else "standard",
        )
        self._description = Text(escape_line(description))
        self._description.truncate(_MAX_DESCRIPTION_WIDTH, overflow="ellipsis")
        self._time_column = TimeRemainingColumn(compact=True)
        self._progress = Progress(console=self._console)
        self._task_id = self._progress.add_task("", completed=finished_items)
        self._is_visible = False

    def draw(self, finished_items: int, total_items: int, details: str) -> None:
        """Redraw the bar, followed by as much of `details` as fits."""
        self._progress.update(self._task_id, completed=finished_items, total=total_items)
        [task] = self._progress.tasks
        bar = RichProgressBar(total_items, finished_items, width=_BAR_WIDTH)
        segments = self._console.render(bar)
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.truncate(_BAR_WIDTH, pad=True)
        if self._console.width >= _MIN_WIDTH_FOR_DESCRIPTION:
            line = Text.assemble(self._description, " ", line)
        line.append(f" {finished_items:,}/{total_items:,} items")
        if task.time_remaining is not None:
            line.append(" | ETA ")
            line.append(self._time_column.render(task))
        if details:
            line.append(f" | {escape_line(details)}")
        self._write_line(line)

    def draw_message(self, message: str) -> None:
        """Replace the bar with `message`."""
        self._write_line(Text(escape_line(message), "yellow"))

    def clear(self) -> None:
        """Blank the line, and move the cursor to its start."""
        if self._is_visible:
            self._write_line(Text())
            print("\r", end="", file=sys.stderr, flush=True)
            self._is_visible = False

    def _write_line(self, line: Text) -> None:
        # A character in the last column makes some terminals wrap to the next line.
        line.truncate(self._console.width - 1, overflow="ellipsis", pad=True)
        with self._console.capture() as capture:
            self._console.print(line, end="", soft_wrap=True)
        print(f"\r{capture.get()}", end="", file=sys.stderr, flush=True)
        self._is_visible = True
