"""Build a row's prompt from its `prompt` template or its conversation, and its images."""

from collections.abc import Mapping
from pathlib import Path

from harness.errors import InputError
from harness.messages import ImagePart, Message, Prompt, TextPart, list_images, to_messages
from harness.tables.row import Row
from harness.taskfile.conversations import Conversation, parse_conversation
from harness.taskfile.images import load_image, parse_image_cell
from harness.taskfile.template_set import TemplateSet
from harness.taskfile.templates import Template


def read_conversation(template: Template, row: Row) -> Conversation:
    """Return the conversation in `row`, or raise an `InputError` that names the row."""
    try:
        return parse_conversation(template.evaluate(row))
    except ValueError as error:
        raise InputError(f"{row.source_location}: invalid conversation: {error}") from None


def list_image_references(templates: TemplateSet, row: Row) -> list[str]:
    """Return the non-empty paths, addresses and data URIs that `images` gives for `row`."""
    cells = [template.evaluate(row) for template in templates.images]
    return [reference for cell in cells for reference in parse_image_cell(cell)]


def build_prompt(
    templates: TemplateSet, row: Row, variables: Mapping[str, str]
) -> tuple[Prompt, str | None]:
    """Return the prompt, whose images are not loaded yet, and the row's own system prompt."""
    prompt: Prompt
    system = None
    if templates.messages:
        system, prompt, _ = read_conversation(templates.messages, row)
    else:
        assert templates.prompt
        prompt = _render_question(templates.prompt, row, variables)
    if templates.item_system:
        system = templates.item_system.render(row, variables) or system
    if templates.images and (references := list_image_references(templates, row)):
        prompt = to_messages(prompt)
        _attach_images(prompt, references, row)
    return prompt, system


def load_images(prompt: Prompt, directories: list[Path], row: Row) -> None:
    """Replace each image reference in `prompt` by its checked address or data URI."""
    for image in list_images(prompt):
        try:
            image["url"] = load_image(image["url"], directories)
        except ValueError as error:
            raise InputError(f"{row.source_location}: {error}") from None


def _render_question(template: Template, row: Row, variables: Mapping[str, str]) -> str:
    question = template.render(row, variables)
    cells = [row[column] for column in template.columns if column in row]
    if not question or (cells and all(cell in ("", None) for cell in cells)):
        raise InputError(
            f"{row.source_location}: the question is empty. Fill it in, or delete the row"
        )
    return question


def _attach_images(messages: list[Message], references: list[str], row: Row) -> None:
    """Insert the images before the content of the last user message."""
    message = next((each for each in reversed(messages) if each["role"] == "user"), None)
    if message is None:
        raise InputError(f"{row.source_location}: images need a user message in the conversation")
    content = message["content"]
    if isinstance(content, str):
        content = [TextPart(type="text", text=content)]
    message["content"] = [*(ImagePart(type="image", url=url) for url in references), *content]
