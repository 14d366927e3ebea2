"""The interface through which a task reaches models and tools."""

from collections.abc import Sequence
from typing import Any, Protocol

from harness.backend import Reply
from harness.messages import Message, Prompt, ToolCall, ToolSpec
from harness.tools import Tool


class StepLimitReached(Exception):
    """Ends a sample whose agent used all of its steps. The sample casts no vote."""


class Ask(Protocol):
    """A task's only access to a model. Each call is stored, retried and metered.

    Attributes:
        run_tools: The tools that the run adds to every sample, as `--mcp` does.
        environment: The sample's state for its scorers. `run_agent` sets it.
    """

    run_tools: Sequence[Tool]
    environment: Any

    @property
    def judge_accepts_images(self) -> bool:
        """Whether the judge's backend has the capability "images"."""

    async def __call__(self, prompt: Prompt, *, judge: bool = False) -> str:
        """Return the text of the model's reply, or the judge's, without its reasoning."""

    async def generate_reply(
        self,
        prompt: Prompt,
        *,
        judge: bool = False,
        tools: Sequence[ToolSpec] = (),
        tool_choice: str | None = None,
        output_schema: Any = None,
        continuations: Sequence[str] = (),
    ) -> Reply:
        """Make one call, and return the whole reply. No tool is run.

        Args:
            prompt: A text or a list of messages.
            judge: Whether to ask the judge instead of the model.
            tools: The tools that the model may call.
            tool_choice: "auto", "none", "required" or a tool's name.
            output_schema: A JSON Schema or a pydantic model, to send as structured output.
            continuations: Texts whose log-likelihoods after the prompt replace the generation.

        Returns:
            The reply, whose `text` is without reasoning.
        """

    async def call_tool(self, tool: Tool | None, call: ToolCall) -> Message:
        """Run a tool call, or return its stored result. `tool` is None for an unknown name."""
