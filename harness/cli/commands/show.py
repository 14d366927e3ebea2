"""`harness show`."""

from argparse import ArgumentParser
from collections.abc import Iterator
from functools import partial
from typing import Any

import harness
from harness.blocks import Block
from harness.cli.exit_codes import ExitCode
from harness.cli.output import (
    OutputOptions,
    add_output_flags,
    check_runs,
    print_record,
    print_result,
)
from harness.cli.shared_arguments import add_margin_flag
from harness.errors import InputError
from harness.results.listings import describe_wrong_items
from harness.results.transcript import describe_item

USAGE = "RUN [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "run",
        metavar="RUN",
        help="a run file, `latest`, RUN@K (K samples per item), or the directory of a sweep",
    )
    view_group = parser.add_mutually_exclusive_group()
    view_group.add_argument(
        "--wrong",
        action="store_true",
        help="list the wrong items, with the gold, the answer and the end of the reply",
    )
    view_group.add_argument(
        "--item",
        action="append",
        metavar="ID",
        help="print this item's prompt, replies and votes; can be repeated",
    )
    add_margin_flag(parser)
    add_output_flags(parser)


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Print the run's summary, its wrong items, or the items that `--item` names."""
    options = OutputOptions.pop_from(arguments)
    if options.fail_under and arguments.keys() & {"item", "wrong"}:
        raise InputError("--fail-under applies to the summary, and not to --wrong or --item")
    if "item" in arguments:
        _print_items(arguments["run"], arguments["item"], options)
        return ExitCode.SUCCESS
    if "wrong" in arguments:
        wrong_items = harness.show_wrong(arguments["run"])
        print_record(wrong_items, partial(describe_wrong_items, full=options.full), options)
        return ExitCode.SUCCESS
    result = harness.show(**arguments)
    print_result(result, options)
    return check_runs(result, options)


def _print_items(run_reference: str, item_ids: list[str], options: OutputOptions) -> None:
    """As JSON, one item is an object, and several are an array."""
    items = [harness.show_item(run_reference, item_id) for item_id in item_ids]
    if len(items) == 1:
        print_record(items[0], describe_item, options)
    else:
        print_record(items, _describe_items, options)


def _describe_items(items: list[dict[str, Any]]) -> Iterator[Block]:
    for item in items:
        yield from describe_item(item)
