"""`harness calibrate`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.output import OutputOptions, add_output_flags, print_result

USAGE = "RUN --labels FILE [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("run", metavar="RUN", help="a run file, or `latest`")
    parser.add_argument(
        "--labels",
        required=True,
        metavar="FILE",
        help="a table with the columns id and label (pass or fail, yes or no, or a score), "
        "for items drawn by `harness export --sample`",
    )
    parser.add_argument(
        "--scorer", metavar="NAME", help="the named scorer to check (default: the primary score)"
    )
    add_output_flags(parser, ["--json", "--markdown", "--full"])


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Print the judge's agreement with the labels, and the corrected accuracy."""
    options = OutputOptions.pop_from(arguments)
    print_result(harness.calibrate(**arguments), options)
    return ExitCode.SUCCESS
