"""Handles a reader, such as `head`, that exits before the output ends."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO


@contextmanager
def ignore_closed_pipe(stream: TextIO) -> Iterator[None]:
    """Flush `stream` after the block. If its reader has exited, discard all further output."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
