"""Converts the work of the experiment's stages into a completed fraction."""

from collections.abc import Callable


class ProgressTracker:
    """Reports progress through consecutive stages, each of which has an estimated amount of work.

    Args:
        report_progress: Receives the completed fraction and the name of the current stage.
    """

    def __init__(self, report_progress: Callable[[float, str], None]) -> None:
        self._report_progress = report_progress
        self._total_work = 0.0
        self._completed_work = 0.0
        self._stage_end = 0.0
        self._stage_name = ""

    def add_planned_work(self, work: float) -> None:
        self._total_work += work

    def start_stage(self, name: str, work: float) -> None:
        """Complete the previous stage, and start one whose `work` is part of the planned work."""
        self._completed_work = self._stage_end
        self._stage_end += work
        self._stage_name = name
        self.record_work(0)

    def record_work(self, work: float) -> None:
        self._completed_work = min(self._completed_work + work, self._stage_end)
        fraction = self._completed_work / self._total_work if self._total_work else 0.0
        self._report_progress(min(fraction, 1.0), self._stage_name)
