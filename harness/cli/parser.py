"""Builds the argument parser. It imports only the selected command, to keep start-up short."""

import argparse
import re
from importlib import import_module
from typing import Any, NoReturn

from harness.cli.commands import COMMAND_SUMMARIES
from harness.cli.exit_codes import ExitCode
from harness.rendering.escaping import escape_line

_DISTRIBUTION_NAME = "llm-vote-harness"
_DESCRIPTION = (
    "Measure how often a model is correct, what a correct answer costs, and whether two runs "
    "differ."
)
_EPILOG = "Start with `harness run tariff -n 9`, which is free. See also `harness COMMAND --help`."
_LONG_FLAG = re.compile(r"--[\w-]+")


class _ArgumentParser(argparse.ArgumentParser):
    """Prints a usage error as one line."""

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Reject unknown arguments here, where `prog` still names the command."""
        namespace, unknown_arguments = super().parse_known_args(args, namespace)
        for argument in unknown_arguments:
            if flag := _LONG_FLAG.match(argument):
                self.error(f"unknown flag {flag[0]}")  # omits its value, which may be an API key
        if unknown_arguments:
            self.error(f"unexpected argument {unknown_arguments[0]!r}")
        return namespace, []

    def error(self, message: str) -> NoReturn:
        """Print `message` and the help command to stderr, and exit."""
        line = f"error: {escape_line(message).rstrip('.')}. See `{self.prog} --help`\n"
        self.exit(ExitCode.INPUT_ERROR, line)


class _PrintVersionAction(argparse.Action):
    """Looks up the version only when asked, because `importlib.metadata` is slow to import."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"harness {version(_DISTRIBUTION_NAME)}")
        parser.exit()


def build_parser(selected_command: str) -> argparse.ArgumentParser:
    """Build the parser of `selected_command`, or if it is no command, one that lists them all.

    The parsed namespace holds the arguments that were given, and the function `execute_command`.
    """
    parser = _ArgumentParser(
        prog="harness",
        description=_DESCRIPTION,
        epilog=_EPILOG,
        suggest_on_error=True,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--version", action=_PrintVersionAction, nargs=0, help="print the version")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    if selected_command not in COMMAND_SUMMARIES:
        for name, summary in COMMAND_SUMMARIES.items():
            subparsers.add_parser(name, help=summary)
        return parser
    module = import_module(f"harness.cli.commands.{selected_command}")
    command_parser = subparsers.add_parser(
        selected_command,
        description=COMMAND_SUMMARIES[selected_command],
        usage=f"%(prog)s {module.USAGE}",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    command_parser.set_defaults(execute_command=module.execute_command)
    module.add_arguments(command_parser)
    return parser
