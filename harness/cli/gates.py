"""The `--fail-under` gate: a minimum for the accuracy or for a named scorer's mean."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Annotated, NamedTuple

from pydantic import Field

from harness.cli.values import build_converter
from harness.rendering.formatting import format_proportion
from harness.results.summary import Summary
from harness.runs.required_scorers import required_scorer_names

_parse_share = build_converter(Annotated[float, Field(ge=0, le=1)])


class Threshold(NamedTuple):
    """One value of `--fail-under`. `scorer` is None for the accuracy."""

    scorer: str | None
    minimum: float

    def get_value(self, summary: Summary) -> float | None:
        """Return the worst-case value to test, or None if too many items lack it."""
        return summary.gate_accuracy if self.scorer is None else summary.get_gate_value(self.scorer)

    def format_failure(self, summary: Summary, value: float) -> str:
        """Format the message for a `value` below the minimum."""
        metric = self.scorer or "accuracy"
        qualifier = "" if summary.complete else "worst-case "
        argument = f"{self.scorer}={self.minimum:g}" if self.scorer else f"{self.minimum:g}"
        return (
            f"gate failed: {qualifier}{metric} {format_proportion(value)} is below "
            f"--fail-under {argument}"
        )


def parse_threshold(text: str) -> Threshold:
    """Parse `VALUE` or `SCORER=VALUE`."""
    scorer, _, minimum = text.rpartition("=")
    return Threshold(scorer.strip() or None, _parse_share(minimum))


def require_scorers(thresholds: Iterable[Threshold]) -> AbstractContextManager[object]:
    """Within the context, refuse to load a task that lacks a scorer of `thresholds`."""
    return required_scorer_names.set([each.scorer for each in thresholds if each.scorer])
