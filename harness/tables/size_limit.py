"""The limit on the uncompressed size of a table."""

import io
from collections.abc import Iterable

from harness.errors import InputError

MAX_FILE_BYTES = 2**30


def check_size(byte_count: int, source: str) -> None:
    """Raise `InputError` if `byte_count` exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise InputError(
            f"{source} exceeds the limit of {MAX_FILE_BYTES >> 20} MB of uncompressed data"
        )


def join_chunks(chunks: Iterable[bytes], source: str) -> bytes:
    """Concatenate `chunks`, and stop reading them as soon as they exceed the limit."""
    buffer = io.BytesIO()
    for chunk in chunks:
        buffer.write(chunk)
        check_size(buffer.tell(), source)
    return buffer.getvalue()
