"""`harness report`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.blocks import VerbatimText
from harness.cli.exit_codes import ExitCode
from harness.rendering.terminal import print_blocks

USAGE = "RUN... [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="a run file, `latest`, RUN@K (K samples per item), or the directory of a sweep",
    )
    parser.add_argument(
        "--out",
        default="report.html",
        metavar="FILE",
        help="the file to write (default: %(default)s)",
    )


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Write the report, and print its path."""
    report_path = harness.report(*arguments["runs"], out=arguments["out"])
    print_blocks([VerbatimText(report_path)])
    return ExitCode.SUCCESS
