"""The arguments that several commands share, other than settings and output flags."""

from argparse import ArgumentParser

from harness.cli.env_file import add_env_file_flag
from harness.cli.flags import build_field_converter
from harness.cli.values import build_converter
from harness.settings import Settings


def add_task_arguments(parser: ArgumentParser, nargs: str | None = None) -> None:
    """Add the arguments of a command that starts new runs. `nargs` applies to the task."""
    parser.add_argument(
        "task",
        nargs=nargs,
        metavar="TASK",
        help="a name from `harness list`, a task file, or file.py:name",
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="print the first prompt and the range of the cost, without calling the model",
    )
    add_env_file_flag(parser)


def add_run_file_arguments(parser: ArgumentParser, run_help: str) -> None:
    """Add the arguments of a command that loads the task and settings from a run file."""
    parser.epilog = "A setting that you omit keeps the value that is stored in the run file."
    parser.add_argument("run", metavar="RUN", help=run_help)
    parser.add_argument("--task", metavar="TASK", help="the task's new path, if it has moved")
    parser.add_argument(
        "--trust",
        action="store_true",
        help="for a run file that you did not write: import the Python files that it names, "
        "and send your API key to its addresses",
    )
    add_env_file_flag(parser)


def add_out_flag(parser: ArgumentParser) -> None:
    """Add `--out` to a command that creates one run file."""
    parser.add_argument(
        "--out", metavar="RUN", help="the run file to create (default: a new file in ./runs)"
    )


def add_margin_flag(parser: ArgumentParser) -> None:
    """Add `--margin`, the difference in accuracy that the user considers negligible."""
    default = Settings.model_fields["margin"].default
    parser.add_argument(
        "--margin",
        type=build_field_converter(Settings, "margin"),
        metavar="SHARE",
        help="the difference in accuracy that does not matter to you, for early decisions and "
        f"the recommended sample count (default: {default})",
    )


def add_fail_if_worse_flag(parser: ArgumentParser, base_name: str) -> None:
    """Add the gate against a baseline, which the help calls `base_name`."""
    parser.add_argument(
        "--fail-if-worse",
        nargs="?",
        const=0.0,
        type=build_converter(float),
        metavar="SHARE",
        help=f"exit with code 1 if the accuracy is significantly below that of {base_name}, by "
        "more than SHARE (default: 0)",
    )
