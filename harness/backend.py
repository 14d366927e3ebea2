"""The backend contract: a request in, a reply out, and a typed error for each kind of failure."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, NamedTuple, Protocol, runtime_checkable

from pydantic import Field, FiniteFloat

from harness.messages import Message, ToolCall, ToolSpec, get_message_text, list_images
from harness.validation import StrictModel

_TokenCount = Annotated[int, Field(ge=0, lt=10**12)]


class Capability(StrEnum):
    """What a backend can list in its `capabilities`. One that lists none handles only text."""

    IMAGES = "images"
    TOOLS = "tools"
    STRUCTURED_OUTPUT = "structured_output"
    MULTIPLE_CHOICES = "multiple_choices"
    LOG_LIKELIHOODS = "log_likelihoods"


class Request(StrictModel):
    """One call to a model. A setting that is None was not set by the user and must not be sent.

    Attributes:
        messages: The conversation, including any system message.
        seed: The sampling seed, which differs for each sample.
        temperature: The sampling temperature.
        max_tokens: The output limit.
        reasoning_effort: The provider's name for a level of reasoning.
        repeated: Whether other samples send the same messages, so that caching them pays.
        item: The item's id.
        sample: The sample's index within the item.
        step: The call's index within the sample.
        number: The call's position among the run's calls to this backend, from 1.
        fields: The columns of the item's row that the backend lists in its `field_names`.
        tools: The tools that the model may call.
        tool_choice: "auto", "none", "required" or a tool's name.
        output_schema: The JSON Schema of a structured reply.
        completion_count: How many replies to generate. The backend may return fewer.
        continuations: Texts whose log-likelihoods after the prompt replace the generation.
    """

    messages: list[Message]
    seed: int = 0
    temperature: float | None = None
    max_tokens: int | None = None
    reasoning_effort: str | None = None
    repeated: bool = False
    item: str = ""
    sample: int = 0
    step: int = 0
    number: int = 1
    fields: dict[str, Any] | None = None
    tools: list[ToolSpec] | None = None
    tool_choice: str | None = None
    output_schema: dict[str, Any] | None = None
    completion_count: int = 1
    continuations: list[str] | None = None

    @property
    def prompt(self) -> str:
        """The text of all messages, separated by blank lines."""
        return "\n\n".join([get_message_text(message) for message in self.messages])

    def list_capabilities(self) -> set[Capability]:
        """Return the capabilities that a backend needs for this request."""
        has_tool_messages = any("tool_calls" in message for message in self.messages)
        needs = {
            Capability.IMAGES: list_images(self.messages),
            Capability.TOOLS: self.tools or has_tool_messages,
            Capability.STRUCTURED_OUTPUT: self.output_schema,
            Capability.LOG_LIKELIHOODS: self.continuations,
        }
        return {capability for capability, is_needed in needs.items() if is_needed}


class Usage(StrictModel):
    """The tokens that one call used.

    Attributes:
        input: All input tokens, including `cached` and `cache_write`.
        output: All output tokens, including `reasoning`.
        cached: The input tokens that were read from the provider's cache.
        cache_write: The input tokens that were written to the provider's cache.
        reasoning: The output tokens that were spent on reasoning.
        cost_usd: The cost that the provider reported.
        service_tier: The tier that served the call, such as "flex" or "priority".
        speed: The speed that served the call, such as "fast".
    """

    input: _TokenCount = 0
    output: _TokenCount = 0
    cached: _TokenCount = 0
    cache_write: _TokenCount = 0
    reasoning: _TokenCount = 0
    cost_usd: FiniteFloat | None = None
    service_tier: str | None = None
    speed: str | None = None


class Allowance(NamedTuple):
    """One of a server's rate limits, as its response headers state it.

    Attributes:
        limit: The capacity, in requests or tokens.
        remaining: The unused capacity.
        full_in: The seconds until the capacity is fully restored.
    """

    limit: float
    remaining: float
    full_in: float


class Limits(NamedTuple):
    """What a response says about the server's rate limits.

    Attributes:
        retry_after: The seconds to wait before the next attempt.
        requests: The limit on requests.
        tokens: The limit on tokens.
    """

    retry_after: float | None = None
    requests: Allowance | None = None
    tokens: Allowance | None = None


class Reply(StrictModel):
    """A model's reply.

    Attributes:
        text: The reply, without separately returned reasoning.
        reasoning: The reasoning, which is stored but never read for the answer.
        truncated: Whether the output limit cut the reply off.
        usage: The tokens used, or None if they are unknown.
        limits: The server's rate limits.
        finish_reason: The provider's own name for why the reply ended.
        metadata: Other output, such as retrieved sources. It is stored and exported as JSON.
        tool_calls: The tools that the model calls.
        provider_data: What the provider needs to get back unchanged in later turns.
        log_likelihoods: The log-likelihood of each of the request's `continuations`.
        other_completions: The further replies for a `completion_count` above 1, without usage.
        first_token_seconds: The time until a streamed reply began.
    """

    text: str
    reasoning: str | None = None
    truncated: bool = False
    usage: Usage | None = None
    limits: Limits | None = None
    finish_reason: str | None = None
    metadata: dict[str, Any] | None = None
    tool_calls: list[ToolCall] | None = None
    provider_data: dict[str, Any] | None = None
    log_likelihoods: list[float] | None = None
    other_completions: list[Reply] | None = None
    first_token_seconds: float | None = None

    def to_message(self) -> Message:
        """Return the reply as the assistant's turn of a conversation."""
        message = Message(role="assistant", content=self.text)
        if self.tool_calls:
            message["tool_calls"] = self.tool_calls
        if self.provider_data:
            message["provider_data"] = self.provider_data
        return message


class Backend(Protocol):
    """Translates one wire format. It never retries, limits its rate or votes.

    docs/backends.md lists the optional attributes.
    """

    async def complete(self, request: Request) -> Reply:
        """Return the model's reply to `request`, or raise a `BackendError`."""


class CallStatus(StrEnum):
    """How a call ended. The values are stored in run files, so they never change."""

    SENT = "sent"  # in flight, or the process ended before the reply arrived
    OK = "ok"
    TRUNCATED = "truncated"
    RATE_LIMITED = "rate_limited"
    ADJUSTED = "adjusted"
    REFUSED = "refused"
    CONTEXT_EXCEEDED = "context_exceeded"
    REJECTED = "rejected"
    BLOCKED = "blocked"
    ERROR = "error"


class BackendError(Exception):
    """A failed call.

    Args:
        message: The cause.
        usage: `Usage()` if the call was certainly not billed; None if it may have been.
        limits: The server's rate limits.
    """

    status = CallStatus.ERROR
    retry_now = False  # the cause is resolved, so retry at once and do not count the attempt
    is_missing_data = False  # True for a `Refused` error that says nothing about the model
    is_overload = False  # the server is overloaded, so even a run without replies waits for it
    should_retry = True  # False if the server said that a retry cannot succeed

    def __init__(
        self, message: str, usage: Usage | None = None, limits: Limits | None = None
    ) -> None:
        super().__init__(message)
        self.usage = usage
        self.limits = limits

    @property
    def retry_after(self) -> float:
        """The seconds that the server asked to wait, or 0."""
        return (self.limits and self.limits.retry_after) or 0.0


class RateLimited(BackendError):
    """The request rate is too high. The same request will succeed later."""

    status = CallStatus.RATE_LIMITED


class Transient(BackendError):
    """A temporary failure. The call is retried with backoff."""


class Unreachable(Transient):
    """No connection to the server could be made."""


class Adjusted(BackendError):
    """The server rejected a field that the backend added, and the backend now omits it."""

    status = CallStatus.ADJUSTED
    retry_now = True


class Refused(BackendError):
    """The model or its content filter refused this request. The sample casts no vote."""

    status = CallStatus.REFUSED


class ContextExceeded(Refused):
    """The prompt does not fit the context window. `resume` sends it again."""

    status = CallStatus.CONTEXT_EXCEEDED


class Rejected(Refused):
    """The server rejected the request for an unknown cause. `resume` sends it again."""

    status = CallStatus.REJECTED


class Blocked(BackendError):
    """An account limit or a firewall stopped this request before it reached the model.

    The call is not retried, and the sample is missing data.
    """

    status = CallStatus.BLOCKED


class Fatal(BackendError):
    """No request can succeed: the key is wrong, the account is empty or the model is unknown."""


@runtime_checkable
class BatchBackend(Protocol):
    """The optional protocol for `--batch`: many requests at once, answered later at a discount."""

    async def submit(self, requests: Mapping[str, Request], tag: str) -> str:
        """Create a batch labelled `tag`, and return the provider's id for it."""

    async def find(self, tag: str, size: int, since: float) -> list[str]:
        """Return the ids of the batches that may come from a `submit` whose response was lost."""

    async def collect(self, batch: str) -> Mapping[str, Reply | BackendError] | None:
        """Return the results under the requests' keys, or None while the batch is running.

        An error under the key "" applies to every request that has no result of its own.
        `RateLimited` there means that the provider's queue had no capacity for the batch, and
        `Fatal` that the batch failed or was cancelled.
        """
