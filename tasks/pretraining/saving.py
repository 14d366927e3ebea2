"""Writes a classifier to the directory that `-p save` names, without overwriting anything."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import InputError


def has_files(directory: Path) -> bool:
    return directory.is_dir() and any(directory.iterdir())


def create_output_directory(directory: Path) -> None:
    """Raise `InputError` unless `directory` is new or empty, and is writable."""
    try:
        if has_files(directory):
            raise InputError(
                f"-p save={directory} is not empty, and is never overwritten. "
                "Name a new or empty directory"
            )
        directory.mkdir(parents=True, exist_ok=True)
        TemporaryDirectory(dir=directory).cleanup()
    except OSError as error:
        raise InputError(f"cannot write to -p save={directory}: {error.strerror}") from None


def write_model(save_model: Callable[[str], None], directory: Path) -> None:
    """Call `save_model` on a temporary directory, so that a failure leaves no partial model."""
    create_output_directory(directory)
    with TemporaryDirectory(dir=directory) as temporary_directory:
        save_model(temporary_directory)
        for path in Path(temporary_directory).iterdir():
            path.move_into(directory)
