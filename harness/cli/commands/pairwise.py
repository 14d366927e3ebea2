"""`harness pairwise`."""

from argparse import ArgumentParser
from typing import Any

import harness
from harness.cli.env_file import add_env_file_flag
from harness.cli.exit_codes import ExitCode
from harness.cli.flags import add_flag, build_keywords
from harness.cli.output import OutputOptions, add_output_flags, execute_and_print
from harness.cli.shared_arguments import add_out_flag
from harness.settings import BUDGET_SETTINGS, Endpoint, Settings, get_flags

USAGE = "BASE NEW --rubric TEXT [flags]"
_RUN_SETTINGS = ("limit", "seed", "retries", "max_missing", "name", "reuse", *BUDGET_SETTINGS)
_FLAG_OVERRIDES = {"backend": {"help": "a name from `harness list`, or file.py:name"}}  # no default


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("base", metavar="BASE", help="the run file of the baseline")
    parser.add_argument("new", metavar="NEW", help="the run file whose wins are counted")
    parser.add_argument(
        "--rubric", required=True, metavar="TEXT", help="what makes one reply better than the other"
    )
    add_out_flag(parser)
    add_env_file_flag(parser)
    for field_name in _RUN_SETTINGS:
        add_flag(parser, Settings, field_name)
    add_output_flags(parser, ["--json", "--markdown", "--full"])
    judge_group = parser.add_argument_group("the judge's backend")
    for field_name in get_flags(Endpoint):
        add_flag(judge_group, Endpoint, field_name, **_FLAG_OVERRIDES.get(field_name, {}))


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Let the judge compare each pair of replies, and print the wins, ties and losses."""
    options = OutputOptions.pop_from(arguments)
    return execute_and_print(lambda: harness.pairwise(**build_keywords(arguments)), options)
