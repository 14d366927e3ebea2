"""`harness resume`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.flags import add_setting_flags, build_keywords
from harness.cli.output import OutputOptions, add_output_flags, execute_and_print
from harness.cli.shared_arguments import (
    add_fail_if_worse_flag,
    add_margin_flag,
    add_run_file_arguments,
)

USAGE = "RUN [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_run_file_arguments(parser, "a run file, `latest`, or the directory of a sweep")
    add_margin_flag(parser)
    add_fail_if_worse_flag(parser, "--against BASE")
    add_output_flags(parser)
    add_setting_flags(parser, changed_by="resume")


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Continue the run with the changed settings, and print its summary."""
    options = OutputOptions.pop_from(arguments)
    return execute_and_print(lambda: harness.resume(**build_keywords(arguments)), options)
