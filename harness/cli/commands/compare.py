"""`harness compare`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.flags import add_flag
from harness.cli.output import OutputOptions, add_output_flags, print_result
from harness.cli.shared_arguments import add_fail_if_worse_flag
from harness.settings import Settings

USAGE = "BASE NEW [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "base",
        metavar="BASE",
        help="the baseline: a run file, `latest`, `latest~1` (the run before it), RUN@K (K samples "
        "per item), RUN@CELL or an export",
    )
    parser.add_argument("new", metavar="NEW", help="the run to test, in any of the same forms")
    add_fail_if_worse_flag(parser, "BASE")
    parser.add_argument(
        "--scorer", metavar="NAME", help="the named scorer to compare (default: the primary score)"
    )
    add_flag(parser, Settings, "max_missing")
    add_output_flags(parser, ["--json", "--markdown", "--full"])


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Print the comparison, and apply the gate of `--fail-if-worse`."""
    options = OutputOptions.pop_from(arguments)
    comparison = harness.compare(**arguments)
    print_result(comparison, options)
    if comparison.gate and comparison.gate.failed:
        return ExitCode.GATE_FAILED
    return ExitCode.SUCCESS
