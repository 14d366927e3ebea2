"""Recognize columns of conversations and of images by their values."""

import re
from contextlib import suppress
from typing import Any

from harness.messages import Message, get_message_text
from harness.taskfile.cells import parse_literal
from harness.taskfile.conversations import parse_conversation
from harness.taskfile.images import parse_image_cell
from harness.taskfile.inference.columns import Column, has_majority

_IMAGE_REFERENCE = re.compile(
    r"data:image/.*|(?:\S+ ){0,3}\S+\.(?:png|jpe?g|gif|webp)(?:\?\S+)?", re.IGNORECASE | re.DOTALL
)


def is_conversation(value: Any) -> bool:
    """Match a list of objects that have roles, even if they are not valid messages."""
    messages = parse_literal(value)
    return isinstance(messages, list) and has_majority(
        isinstance(message, dict) and "role" in message for message in messages
    )


def is_image_reference(value: Any) -> bool:
    """Match an image's path, address or data URI, or a list that starts with one."""
    references = parse_image_cell(value)
    return bool(references and _IMAGE_REFERENCE.fullmatch(references[0]))


def list_final_turns(chat: Column) -> list[Message]:
    """Return the final assistant turn of each valid conversation that has one."""
    turns = []
    for value in chat.values:
        with suppress(ValueError):  # reported with its row when the items are checked
            turns.append(parse_conversation(value).final_turn)
    return list(filter(None, turns))


def read_final_turns(chat: Column) -> Column | None:
    """Return the texts of the final assistant turns as a column, or None if there are none."""
    texts = [get_message_text(turn) for turn in list_final_turns(chat)]
    return Column("response", texts) if texts else None
