"""`harness view`."""

import sys
from argparse import ArgumentParser
from typing import Annotated, Any

from pydantic import Field

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.values import build_converter

USAGE = "[DIRECTORY_OR_RUN] [flags]"
_MAX_PORT = 65535


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "runs",
        nargs="?",
        metavar="DIRECTORY_OR_RUN",
        help="a directory of run files, or one run file (default: ./runs)",
    )
    parser.add_argument(
        "--port",
        type=build_converter(Annotated[int, Field(ge=0, le=_MAX_PORT)]),
        metavar="P",
        help="the port on 127.0.0.1 (default: 0, which selects a free port)",
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Print the viewer's address, and serve until Ctrl-C."""
    open_browser = not arguments.pop("no_browser", False)
    with harness.view(**arguments, browser=False) as viewer:
        print(viewer.url, flush=True)  # before the browser starts, which may write to stdout
        print("Press Ctrl-C to stop the viewer.", file=sys.stderr)
        if open_browser:
            viewer.open_browser()
        viewer.wait_until_closed()
    return ExitCode.SUCCESS
