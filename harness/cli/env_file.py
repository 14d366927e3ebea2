"""The `--env-file` flag."""

import shlex
from argparse import ArgumentParser
from pathlib import Path

from harness.errors import InputError

_COMMANDS_WITH_FLAG = ("harness run ", "harness resume ", "harness rescore ")


def add_env_file_flag(parser: ArgumentParser) -> None:
    """Add the flag to a command that calls a model."""
    parser.add_argument(
        "--env-file",
        metavar="FILE",
        help="load environment variables, such as API keys, from this file; "
        "a variable that is already set keeps its value",
    )


def load_env_file(path: str) -> None:
    """Set each variable in the dotenv file at `path` that is not already set."""
    from dotenv import load_dotenv

    try:
        with Path(path).open(encoding="utf-8-sig") as stream:
            load_dotenv(stream=stream)
    except OSError as error:
        raise InputError(f"cannot read --env-file {path}: {error.strerror}") from None
    except ValueError:  # its message could quote a secret
        raise InputError(f"--env-file {path} is not a UTF-8 text file") from None


def add_env_file_to_command(command: str, path: str | None) -> str:
    """Append the flag if it was given, because a run file does not store it."""
    return f"{command} --env-file {shlex.quote(path)}" if path else command


def add_env_file_to_message(message: str, path: str | None) -> str:
    """Add the flag to the command that `message` suggests on its last line, if there is one."""
    has_command = message.rpartition("\n")[2].startswith(_COMMANDS_WITH_FLAG)
    return add_env_file_to_command(message, path) if has_command else message
