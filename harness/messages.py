"""The messages of a conversation, as plain dicts."""

from typing import Any, Literal, NotRequired, TypedDict


class TextPart(TypedDict):
    """A piece of text in a message that also has images."""

    type: Literal["text"]
    text: str


class ImagePart(TypedDict):
    """An image, as a data URI or an `https://` address.

    In a stored item, a data URI is replaced by a reference that starts with "sha256:". A backend
    always receives the data URI.
    """

    type: Literal["image"]
    url: str


class ToolCall(TypedDict):
    """A model's request to run a tool.

    Attributes:
        id: The id that the result refers to.
        name: The tool's name.
        arguments: The arguments, which are empty if they could not be parsed.
        parse_error: Why the arguments could not be parsed.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    parse_error: NotRequired[str]


class ToolSpec(TypedDict):
    """What a model is told about a tool. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Message(TypedDict):
    """One message of a conversation.

    Attributes:
        role: The author.
        content: The text, or a list of parts if the message has images.
        tool_calls: The tools that an assistant message calls.
        tool_call_id: The call that a tool message answers.
        is_error: Whether a tool message reports a failure.
        provider_data: What the provider needs to get back unchanged, such as signatures.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: str | list[TextPart | ImagePart]
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    is_error: NotRequired[bool]
    provider_data: NotRequired[dict[str, Any]]


Prompt = str | list[Message]


def to_messages(prompt: Prompt, system: str | None = None) -> list[Message]:
    """Return `prompt` as a list of messages, after a system message if `system` is set."""
    messages: list[Message] = (
        [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    )
    return [{"role": "system", "content": system}, *messages] if system else messages


def get_message_text(message: Message) -> str:
    """Return the text of `message`, without its images."""
    content = message["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def list_images(prompt: Prompt) -> list[ImagePart]:
    """Return the images of `prompt` in order."""
    if isinstance(prompt, str):
        return []
    return [
        part
        for message in prompt
        if isinstance(message["content"], list)
        for part in message["content"]
        if part["type"] == "image"
    ]
