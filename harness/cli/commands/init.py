"""`harness init`."""

import shlex
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness
from harness.blocks import Block, VerbatimText
from harness.cli.exit_codes import ExitCode
from harness.messages import get_message_text
from harness.rendering.terminal import print_blocks
from harness.validation import split_commas

USAGE = "DATA [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("data", metavar="DATA", help="a data file with one question per row")
    parser.add_argument(
        "--prompt",
        action="extend",
        type=split_commas,
        metavar="COLUMN",
        help="a column to put in the prompt; repeat it, or separate columns with commas "
        "(default: detected)",
    )
    parser.add_argument(
        "--gold", metavar="COLUMN", help="the column of the expected answers (default: detected)"
    )
    parser.add_argument("--sheet", metavar="NAME", help="the sheet to read from a workbook")
    parser.add_argument(
        "--out", metavar="FILE", help="the task file to create (default: beside the data)"
    )


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Write the task file, and print it with its first prompt and gold."""
    task_path = harness.init(**arguments)
    # Printed before the dry run, so that an error about a row follows the file's path.
    print_blocks([VerbatimText(f"Wrote {task_path}:"), VerbatimText(task_path.read_text("utf-8"))])
    print_blocks(_describe_first_item(task_path))
    return ExitCode.SUCCESS


def _describe_first_item(task_path: Path) -> Iterator[Block]:
    estimate = harness.dry_run(task_path)
    for message in estimate.first_prompt:
        yield VerbatimText(f"First prompt ({message['role']}):\n{get_message_text(message)}")
    yield VerbatimText(f"First gold: {estimate.first_gold}")
    yield "Check both, and edit the task file if either is wrong. Then estimate the cost of a run:"
    yield VerbatimText(shlex.join(["harness", "run", str(task_path), "--dry-run"]))
