"""Download a table, and cache it if its SHA-256 hash is declared."""

import hashlib
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import httpx
from platformdirs import user_cache_path

from harness.errors import InputError
from harness.tables.options import AUTOMATIC_HASH
from harness.tables.size_limit import join_chunks

_TIMEOUT_SECONDS = 60


def download_bytes(url: str, sha256: str | None = None) -> bytes:
    """Return the content of `url`.

    Args:
        url: The address.
        sha256: The content's hash, or `AUTOMATIC_HASH` for that of the first download. With either,
            the content is verified, and is downloaded only once.
    """
    if sha256 is None:
        return _fetch_bytes(url)
    directory = user_cache_path("harness") / "downloads"
    record_path = directory / f"{_compute_hash(url.encode())}.url"
    is_automatic = sha256 == AUTOMATIC_HASH
    with suppress(OSError, ValueError):
        expected_hash = record_path.read_text("ascii") if is_automatic else sha256.lower()
        data = (directory / expected_hash).read_bytes()
        if _compute_hash(data) == expected_hash:
            return data
    data = _fetch_bytes(url)
    actual_hash = _compute_hash(data)
    if not is_automatic and actual_hash != sha256.lower():
        raise InputError(
            f"{url} has the SHA-256 hash {actual_hash}, but sha256 is {sha256}. If the new "
            "content is expected, update sha256"
        )
    with suppress(OSError):  # a read-only cache directory does not stop a run
        _write_atomically(directory / actual_hash, data)
        if is_automatic:
            _write_atomically(record_path, actual_hash.encode())
    return data


def _compute_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _fetch_bytes(url: str) -> bytes:
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response:
            return join_chunks(response.raise_for_status().iter_bytes(), url)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"cannot download {url} ({cause}). To use a local copy, pass -p data=FILE"
        ) from None


def _write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix(f".{uuid4().hex}")
    try:
        temporary_path.write_bytes(data)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
