"""The result models that the other packages import."""

from harness.results.calibration import Calibration
from harness.results.changes import Change
from harness.results.comparison import Comparison
from harness.results.estimate import Estimate
from harness.results.summary import Summary
from harness.results.sweep import Sweep, SweepPoint
from harness.results.usage import ReusedUsage

__all__ = [
    "Calibration",
    "Change",
    "Comparison",
    "Estimate",
    "ReusedUsage",
    "Summary",
    "Sweep",
    "SweepPoint",
]
