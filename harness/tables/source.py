"""Load a table's bytes from a file or URL, and decode them."""

import gzip
import io
import json
import zlib
from pathlib import Path

from harness.errors import InputError
from harness.tables.size_limit import check_size, join_chunks

_CHUNK_BYTES = 2**22
_GZIP_SIGNATURE = b"\x1f\x8b"


def load_bytes(source: str, sha256: str | None = None) -> bytes:
    """Return the content of the path or URL `source`, decompressed if it is gzipped."""
    if source.startswith(("https://", "http://")):
        from harness.tables.download import download_bytes  # httpx is slow to import

        data = download_bytes(source, sha256)
    else:
        data = _read_file(source)
    return _decompress_gzip(data, source) if data.startswith(_GZIP_SIGNATURE) else data


def detect_encoding(data: bytes) -> str:
    """Guess the encoding of a CSV file, which spreadsheets often save in a legacy code page."""
    import chardet  # slow to import

    return (
        chardet.detect(data, max_bytes=len(data) + 1, prefer_superset=True)["encoding"] or "utf-8"
    )


def decode_text(data: bytes, source: str, encoding: str | None = None) -> str:
    """Decode `data` with universal newlines. Without `encoding`, it must be UTF-8, 16 or 32."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), encoding or json.detect_encoding(data)).read()
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"cannot decode {source} ({error}). Save it as UTF-8, or set `encoding:`"
        ) from None


def _read_file(source: str) -> bytes:
    path = Path(source)
    if not path.is_file():
        raise InputError(f"data file not found: {source}")
    check_size(path.stat().st_size, source)
    return path.read_bytes()


def _decompress_gzip(data: bytes, source: str) -> bytes:
    file = gzip.GzipFile(fileobj=io.BytesIO(data))
    try:
        return join_chunks(iter(lambda: file.read(_CHUNK_BYTES), b""), source)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot decompress {source}: {error}") from None
