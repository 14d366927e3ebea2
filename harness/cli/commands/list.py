"""`harness list`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.output import OutputOptions, add_output_flags, print_record
from harness.results.listings import describe_available

USAGE = "[DIRECTORY] [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "directory",
        nargs="?",
        metavar="DIRECTORY",
        help="the directory of the run files (default: ./runs)",
    )
    add_output_flags(parser, ["--json"])


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Print the registered tasks and backends, and the runs in the directory."""
    options = OutputOptions.pop_from(arguments)
    print_record(harness.available(**arguments), describe_available, options)
    return ExitCode.SUCCESS
