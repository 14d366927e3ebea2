"""`harness run`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.flags import add_setting_flags, build_keywords
from harness.cli.output import (
    OutputOptions,
    add_output_flags,
    estimate_and_print,
    execute_and_print,
)
from harness.cli.shared_arguments import (
    add_fail_if_worse_flag,
    add_margin_flag,
    add_out_flag,
    add_task_arguments,
)

USAGE = "TASK [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_task_arguments(parser)
    add_out_flag(parser)
    add_margin_flag(parser)
    add_fail_if_worse_flag(parser, "--against BASE")
    add_output_flags(parser)
    add_setting_flags(parser)


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Run the task, or estimate its cost, and print the result."""
    options = OutputOptions.pop_from(arguments)
    output_path = arguments.pop("out", None)
    is_dry_run = arguments.pop("dry_run", False)
    keywords = build_keywords(arguments)
    if is_dry_run:
        return estimate_and_print(lambda: harness.dry_run(**keywords), options)
    return execute_and_print(lambda: harness.run(out=output_path, **keywords), options)
