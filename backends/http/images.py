"""Parses image URLs, and checks a request's images against a provider's limits."""

from base64 import b64decode
from io import BytesIO
from typing import NamedTuple

from harness import InputError, Request, list_images

MEGABYTE = 2**20
COMMON_MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")

_HEADER_LENGTH = 2**18  # base64 characters that are decoded to find the width and height


class InlineImage(NamedTuple):
    media_type: str
    data: str  # base64


class ImageLimits(NamedTuple):
    """What a provider accepts. Sizes are those of the base64 text that is sent.

    Attributes:
        media_types: The accepted formats.
        max_count: The maximum number of images in a request.
        max_total_bytes: The maximum size of all images in a request.
        max_image_bytes: The maximum size of one image, if it has its own limit.
        max_side_pixels: The maximum width and height, if they have a limit.
    """

    media_types: tuple[str, ...]
    max_count: int
    max_total_bytes: int
    max_image_bytes: int | None = None
    max_side_pixels: int | None = None


def parse_data_uri(url: str) -> InlineImage | None:
    """Return the image in `url`, or None if `url` is an address."""
    if not url.startswith("data:"):
        return None
    header, _, data = url.partition(",")
    media_type, *parameters = header.removeprefix("data:").lower().split(";")
    if "base64" not in parameters:
        raise InputError("an image's data URI must have the form data:image/png;base64,...")
    return InlineImage(media_type, data)


def check_images(request: Request, limits: ImageLimits) -> None:
    """Raise `InputError` if the images of `request` exceed `limits`."""
    images = list_images(request.messages)
    if not images:
        return
    if list_images([message for message in request.messages if message["role"] != "user"]):
        raise InputError("the provider accepts images only in messages with the role 'user'")
    if len(images) > limits.max_count:
        raise InputError(
            f"the request has {len(images):,} images, above the provider's limit of "
            f"{limits.max_count:,}"
        )
    total_bytes = 0
    for number, part in enumerate(images, start=1):
        if image := parse_data_uri(part["url"]):
            _check_image(image, f"image {number}", limits)
            total_bytes += len(image.data)
    _check_size("the request's image data", total_bytes, limits.max_total_bytes)


def _check_image(image: InlineImage, label: str, limits: ImageLimits) -> None:
    if image.media_type not in limits.media_types:
        accepted_types = ", ".join(limits.media_types)
        raise InputError(
            f"{label} has the type {image.media_type!r}. The provider accepts {accepted_types}"
        )
    if limits.max_image_bytes:
        _check_size(label, len(image.data), limits.max_image_bytes)
    if limits.max_side_pixels:
        width, height = _read_dimensions(image, label)
        if max(width, height) > limits.max_side_pixels:
            raise InputError(
                f"{label} is too large: it has {width:,} x {height:,} pixels, above the provider's "
                f"limit of {limits.max_side_pixels:,} per side"
            )


def _check_size(label: str, byte_count: int, max_byte_count: int) -> None:
    if byte_count > max_byte_count:
        raise InputError(
            f"{label} is too large: it takes {byte_count / MEGABYTE:.1f} MB in base64, above the "
            f"provider's limit of {max_byte_count // MEGABYTE} MB"
        )


def _read_dimensions(image: InlineImage, label: str) -> tuple[int, int]:
    """Return the width and height, which are -1 if the start of the file does not state them."""
    import imagesize

    try:
        header = b64decode(image.data[:_HEADER_LENGTH])
    except ValueError:
        raise InputError(f"the data URI of {label} is not valid base64") from None
    width, height = imagesize.get(BytesIO(header))
    return width, height
