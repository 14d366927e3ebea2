"""Measures the wall time, CPU time and peak memory of a command."""

import os
import subprocess
import sys
from statistics import median
from typing import NamedTuple

MAX_STDERR_LENGTH = 2000

# A child's peak resident set size starts at its parent's, so a minimal launcher spawns it.
LAUNCHER_SOURCE = """
import os, sys, time
start_time = time.monotonic()
discard_stdout = (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)
child_pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=[discard_stdout])
_, status, usage = os.wait4(child_pid, 0)
print(time.monotonic() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


class Measurement(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.2f} s CPU), {self.megabytes:,.0f} MB"


def measure_command(command, working_directory, extra_environment=None):
    """Run `command` to completion. Raise RuntimeError if its exit code is not 0."""
    process = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER_SOURCE, *map(str, command)],
        cwd=working_directory,
        env=os.environ | (extra_environment or {}),
        capture_output=True,
        text=True,
    )
    if process.returncode:
        raise RuntimeError(f"{command} failed:\n{process.stderr[-MAX_STDERR_LENGTH:]}")
    return Measurement(*map(float, process.stdout.split()))


def aggregate_measurements(measurements):
    """Return the median times and the maximum peak memory."""
    return Measurement(
        seconds=median(measurement.seconds for measurement in measurements),
        cpu_seconds=median(measurement.cpu_seconds for measurement in measurements),
        megabytes=max(measurement.megabytes for measurement in measurements),
    )


def print_table_row(*cells):
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_table_header(*titles):
    print_table_row(*titles)
    print_table_row(*["---"] * len(titles))
