"""Convert the image references in a table to what a backend receives."""

import base64
import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from harness.errors import truncate_text
from harness.tables.binary import encode_image
from harness.tables.row import format_cell
from harness.taskfile.cells import parse_literal

MAX_IMAGE_BYTES = 20 * 2**20
_DATA_URI = re.compile(r"data:image/[\w.+-]+;base64,[A-Za-z0-9+/=]+")


def parse_image_cell(cell: Any) -> list[str]:
    """Return the non-empty references in a cell that holds one image or a list of them."""
    value = parse_literal(cell)
    references = []
    for element in value if isinstance(value, list) else [value]:
        if isinstance(element, dict) and element.keys() == {"bytes", "path"}:
            element = element["bytes"] or element["path"]  # an image in Hugging Face's Parquet
        references.append(format_cell(element).strip())
    return list(filter(None, references))


def load_image(reference: str, directories: Sequence[Path]) -> str:
    """Return an `https://` address unchanged, and a data URI for a path or a data URI.

    Args:
        reference: The address, data URI or path.
        directories: The resolved directories that may contain the file. A path is relative to the
            first.

    Raises:
        ValueError: The image is missing, too large, outside `directories` or in another format.
    """
    if reference.startswith("https://"):
        return reference
    try:
        is_data_uri = reference.startswith("data:")
        data = _decode_data_uri(reference) if is_data_uri else _read_file(reference, directories)
        if data_uri := encode_image(data):
            return data_uri
        raise ValueError("it is not a PNG, JPEG, GIF or WebP image")
    except (ValueError, OSError) as error:
        cause = getattr(error, "strerror", error)
        raise ValueError(f"cannot use the image {truncate_text(reference)!r}: {cause}") from None


def replace_data_uris(value: Any) -> Any:
    """Return a cell with a hash for each image's data URI, so that only the prompt stores it."""
    if isinstance(value, str):
        return _DATA_URI.sub(lambda uri: f"sha256:{sha256(uri[0].encode()).hexdigest()}", value)
    if isinstance(value, list):
        return [replace_data_uris(child) for child in value]
    if isinstance(value, dict):
        return {key: replace_data_uris(child) for key, child in value.items()}
    return value


def _decode_data_uri(uri: str) -> bytes:
    header, _, payload = uri.partition(",")
    if not header.endswith(";base64"):
        raise ValueError("a data URI must be encoded in base64")
    data = base64.b64decode("".join(payload.split()), validate=True)
    _check_size(len(data))
    return data


def _read_file(reference: str, directories: Sequence[Path]) -> bytes:
    if "://" in reference:
        raise ValueError("an address must start with https://")
    path = (directories[0] / reference.replace("\\", "/")).resolve()
    if not any(map(path.is_relative_to, directories)):
        raise ValueError("it is outside the directories of the data and of the task file")
    if not path.is_file():
        raise ValueError(f"file not found in {directories[0]}")
    _check_size(path.stat().st_size)
    return path.read_bytes()


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_IMAGE_BYTES:
        raise ValueError(f"its {byte_count:,} bytes exceed the limit of {MAX_IMAGE_BYTES >> 20} MB")
