"""Runs a command line, and converts errors to a message and an exit code."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from harness.cli.closed_pipes import ignore_closed_pipe
from harness.cli.env_file import add_env_file_to_message, load_env_file
from harness.cli.exit_codes import ExitCode
from harness.cli.parser import build_parser
from harness.errors import InputError
from harness.rendering.escaping import escape_control_characters

# Imports and replies allocate many objects but few reference cycles, so collect rarely.
_GARBAGE_COLLECTION_THRESHOLDS = (150_000, 10, 10)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`), and return its exit code."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    exit_code = ExitCode.SUCCESS
    try:
        with ignore_closed_pipe(sys.stdout):
            exit_code = _execute_command(arguments or ["--help"])
    except (InputError, OSError) as error:
        print(f"error: {escape_control_characters(str(error))}", file=sys.stderr)
        return ExitCode.INPUT_ERROR
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return ExitCode.INTERRUPTED
    return exit_code


def _execute_command(argv: list[str]) -> ExitCode:
    try:
        arguments = vars(build_parser(argv[0]).parse_args(argv))
    except SystemExit as parser_exit:  # after --help, --version or a usage error
        return ExitCode(int(parser_exit.code or 0))
    execute_command = arguments.pop("execute_command")
    env_file = arguments.get("env_file")
    if env_file is not None:
        load_env_file(env_file)
    try:
        return ExitCode(execute_command(arguments))
    except InputError as error:
        raise InputError(add_env_file_to_message(str(error), env_file)) from None


def run_console_script() -> None:
    """Configure the process, run `main` and exit with its code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # httpx imports its own optional command line, with click and rich, unless that import fails.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    gc.set_threshold(*_GARBAGE_COLLECTION_THRESHOLDS)
    exit_code = main()
    if exit_code == ExitCode.INTERRUPTED:
        sys.stdout.flush()
        os._exit(exit_code)  # `sys.exit` would wait for a plug-in's blocked threads
    if "torch" not in sys.modules:  # its extensions report uncollected objects as leaks
        gc.freeze()  # skips the garbage collection at interpreter shutdown
    sys.exit(exit_code)
