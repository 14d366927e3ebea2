"""Convert the bytes in a table's cell to text."""

import base64
import re

# The image formats that providers accept, by the bytes that a file starts with.
_IMAGE_SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


def encode_image(data: bytes) -> str | None:
    """Return the data URI of a PNG, JPEG, GIF or WebP image, or None for any other `data`."""
    for media_type, signature in _IMAGE_SIGNATURES.items():
        if signature.match(data):
            return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return None


def format_bytes(data: bytes) -> str:
    """Return an image as a data URI, and anything else as UTF-8 with invalid bytes escaped."""
    return encode_image(data) or data.decode(errors="backslashreplace")
