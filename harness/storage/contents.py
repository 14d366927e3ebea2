"""The `contents` table, in which each message and each image is stored once, by its hash."""

import sqlite3
from collections.abc import Callable
from copy import deepcopy
from hashlib import sha256

from harness.messages import Prompt, list_images

_IMAGE_REFERENCE_PREFIX = "sha256:"


def compute_content_hash(text: str) -> bytes:
    """Return the key of `text` in the table."""
    return sha256(text.encode()).digest()


def store_content(connection: sqlite3.Connection, text: str) -> bytes:
    """Store `text` unless it is stored already, and return its hash."""
    content_hash = compute_content_hash(text)
    connection.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (content_hash, text))
    return content_hash


def replace_images_by_references(prompt: Prompt, connection: sqlite3.Connection | None) -> Prompt:
    """Return `prompt` with a reference for each data URI, which is stored in any `connection`."""

    def create_reference(url: str) -> str:
        content_hash = store_content(connection, url) if connection else compute_content_hash(url)
        return _IMAGE_REFERENCE_PREFIX + content_hash.hex()

    return _replace_image_urls(prompt, "data:", create_reference)


def resolve_image_references(prompt: Prompt, connection: sqlite3.Connection) -> Prompt:
    """Return `prompt` with the stored data URI in place of each reference."""
    return _replace_image_urls(
        prompt, _IMAGE_REFERENCE_PREFIX, lambda url: read_image(connection, url)
    )


def read_image(connection: sqlite3.Connection, reference: str) -> str:
    """Return the data URI that a "sha256:" reference stands for."""
    content_hash = bytes.fromhex(reference.removeprefix(_IMAGE_REFERENCE_PREFIX))
    query = "SELECT content FROM contents WHERE hash = ?"
    return str(connection.execute(query, (content_hash,)).fetchone()[0])


def _replace_image_urls(prompt: Prompt, prefix: str, convert: Callable[[str], str]) -> Prompt:
    if not any(image["url"].startswith(prefix) for image in list_images(prompt)):
        return prompt
    prompt = deepcopy(prompt)
    for image in list_images(prompt):
        if image["url"].startswith(prefix):
            image["url"] = convert(image["url"])
    return prompt
