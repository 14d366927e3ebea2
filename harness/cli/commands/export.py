"""`harness export`."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from itertools import batched
from typing import Any, Literal
from uuid import uuid4

from pydantic import PositiveInt

import harness
from harness.analysis.item_results import parse_run_reference
from harness.cli.csv_export import write_csv
from harness.cli.exit_codes import ExitCode
from harness.cli.junit_export import write_junit
from harness.cli.values import build_converter
from harness.errors import InputError
from harness.storage.references import resolve_run_path
from harness.storage.run_file import open_reader

USAGE = "RUN [flags]"
_RECORDS_PER_WRITE = 50  # with unbuffered output, each write is a system call
# The keys that only some items may have, so the first record need not have them.
_OPTIONAL_KEYS = {"brief": ["group"], "votes": ["group"], "full": ["group", "system"]}


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "run", metavar="RUN", help="a run file, RUN@K (K samples per item) or RUN@CELL"
    )
    format_group = parser.add_mutually_exclusive_group()
    format_group.add_argument("--csv", action="store_true", help="print CSV instead of JSON Lines")
    format_group.add_argument(
        "--junit", action="store_true", help="print JUnit XML, with one test case per item"
    )
    detail_group = parser.add_mutually_exclusive_group()
    detail_group.add_argument(
        "--brief", action="store_true", help="print only ids and scores, as a baseline for compare"
    )
    detail_group.add_argument(
        "--full", action="store_true", help="also print the fields, prompts and replies"
    )
    parser.add_argument(
        "--sample",
        type=build_converter(PositiveInt),
        metavar="K",
        help="print K randomly drawn replies without their scores, to label for calibrate",
    )


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Print one record per item."""
    if "sample" in arguments and "junit" in arguments:
        raise InputError("--sample prints a sheet to label, and cannot be used with --junit")
    detail = _select_detail(arguments)
    records = harness.export(arguments["run"], detail=detail, sample=arguments.get("sample"))
    if "csv" in arguments:
        write_csv(records, sys.stdout, [] if "sample" in arguments else _OPTIONAL_KEYS[detail])
    elif "junit" in arguments:
        write_junit(records, _read_task_name(arguments["run"]), sys.stdout)
    else:
        _write_json_lines(records)
    return ExitCode.SUCCESS


def _write_json_lines(records: Iterable[dict[str, Any]]) -> None:
    """Encode each batch as one array, which takes half the time of encoding each record."""
    boundary = uuid4().hex  # follows each record in the array, as in a multipart message
    for batch in batched(records, _RECORDS_PER_WRITE, strict=False):
        values = [value for record in batch for value in (record, boundary)]
        array = json.dumps(values, check_circular=False)
        text = array.removeprefix("[").removesuffix(f', "{boundary}"]')
        sys.stdout.write(text.replace(f', "{boundary}", ', "\n") + "\n")


def _select_detail(arguments: dict[str, Any]) -> Literal["brief", "votes", "full"]:
    if "brief" in arguments:
        return "brief"
    return "full" if "full" in arguments else "votes"


def _read_task_name(run_reference: str) -> str:
    run_path, *_ = parse_run_reference(resolve_run_path(run_reference))
    with open_reader(run_path) as run_file:
        return str(run_file.read_metadata("task")["name"])
