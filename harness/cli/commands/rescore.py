"""`harness rescore`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.flags import add_setting_flags, build_keywords
from harness.cli.output import OutputOptions, add_output_flags, execute_and_print
from harness.cli.shared_arguments import add_margin_flag, add_run_file_arguments

USAGE = "RUN [flags]"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    add_run_file_arguments(parser, "a run file, or `latest`")
    add_margin_flag(parser)
    add_output_flags(parser)
    add_setting_flags(parser, changed_by="rescore")


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Rescore the run, and print its summary with the items that changed."""
    options = OutputOptions.pop_from(arguments)
    return execute_and_print(lambda: harness.rescore(**build_keywords(arguments)), options)
