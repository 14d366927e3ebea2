"""Estimates and upper bounds of a request's input tokens, without a tokenizer."""

from harness.backend import Request
from harness.messages import get_message_text, list_images

CHARACTERS_PER_TOKEN = 4
_TYPICAL_TOKENS_PER_IMAGE = 1000
_MAX_TOKENS_PER_IMAGE = 12_000
# The most that a provider's templates are assumed to add.
_TEMPLATE_TOKENS_PER_PROMPT = 64
_TEMPLATE_TOKENS_PER_MESSAGE = 16
_TEMPLATE_TOKENS_FOR_SCHEMAS = 1000  # the instructions for tools or for structured output


def count_prompt_bytes(request: Request, include_provider_data: bool = True) -> int:
    """Count the UTF-8 bytes of the messages, tools and schema of `request`, without images."""
    texts = []
    for message in request.messages:
        texts.append(get_message_text(message))
        if "tool_calls" in message:
            texts.append(repr(message["tool_calls"]))
        if include_provider_data and "provider_data" in message:
            texts.append(repr(message["provider_data"]))
    if request.tools:
        texts.append(repr(request.tools))
    if request.output_schema:
        texts.append(repr(request.output_schema))
    texts += request.continuations or ()
    return len("".join(texts).encode(errors="replace"))


def estimate_input_tokens(request: Request) -> float:
    """Return the typical number of input tokens of `request`."""
    image_tokens = _TYPICAL_TOKENS_PER_IMAGE * len(list_images(request.messages))
    return count_prompt_bytes(request) / CHARACTERS_PER_TOKEN + image_tokens


def compute_max_input_tokens(request: Request) -> int:
    """Return an upper bound of the input tokens: no tokenizer yields more than one per byte."""
    token_count = (
        count_prompt_bytes(request)
        + _MAX_TOKENS_PER_IMAGE * len(list_images(request.messages))
        + _TEMPLATE_TOKENS_PER_PROMPT
        + _TEMPLATE_TOKENS_PER_MESSAGE * len(request.messages)
    )
    if request.tools or request.output_schema:
        token_count += _TEMPLATE_TOKENS_FOR_SCHEMAS
    # A backend may evaluate the prompt again for each continuation.
    return token_count * len(request.continuations) if request.continuations else token_count


def count_request_bytes(request: Request) -> int:
    """Return the approximate size of `request` on the wire, including its images."""
    image_bytes = sum(len(image["url"]) for image in list_images(request.messages))
    return count_prompt_bytes(request) + image_bytes
