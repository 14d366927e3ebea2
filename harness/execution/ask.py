"""The `ask` that a task receives: it returns a stored reply, or else makes the call."""

import json
import sqlite3
from collections.abc import Sequence
from time import monotonic
from typing import Any

from pydantic import BaseModel, ValidationError

from harness.agents import run_agent
from harness.answers.reasoning import strip_reasoning
from harness.backend import (
    BackendError,
    CallStatus,
    Capability,
    RateLimited,
    Refused,
    Reply,
    Request,
)
from harness.client.cancellation import SampleSuspended
from harness.errors import InputError, truncate_text
from harness.execution.context import AskContext, compute_seed, select_fields
from harness.execution.output_schema import build_strict_schema
from harness.execution.replay import SampleReplay
from harness.messages import Message, Prompt, ToolCall, ToolSpec, to_messages
from harness.samples import Sample, SampleStatus
from harness.scoring import ScoringContext
from harness.settings import JUDGE_ROLE, MODEL_ROLE
from harness.storage.calls import ReplayRecord
from harness.storage.contents import replace_images_by_references, resolve_image_references
from harness.storage.records import CallKey, ItemRow, decode_json, replace_surrogates
from harness.storage.requests import compute_options_digest
from harness.storage.run_file import RunFile
from harness.storage.tool_results import (
    ToolResultKey,
    compute_tool_call_hash,
    find_tool_result,
    write_tool_result,
)
from harness.tools import Tool, execute_tool_call
from harness.validation import format_validation_error

MAX_REASON_LENGTH = 400
_TRUNCATED_JUDGE_REASON = "the judge's reply was truncated by --judge-max-tokens"


class SampleAborted(Exception):
    """Ends a sample without a vote."""

    def __init__(self, status: SampleStatus, reason: str | None = None) -> None:
        super().__init__(reason or status)
        self.status = status
        self.reason = reason and replace_surrogates(truncate_text(reason, MAX_REASON_LENGTH))

    def to_sample(self, sample_index: int, length: int) -> Sample:
        """Return the sample that this exception ended."""
        return Sample(sample_index, self.status.value, length=length, reason=self.reason)


_SAMPLE_ENDING_ERRORS = (SampleAborted, SampleSuspended, InputError, sqlite3.Error)


class SampleAsk:
    """Implements `Ask` for one execution of one sample.

    Attributes:
        item: The sample's own copy of the item.
        replay: The sample's stored calls.
        output_length: The length of the model's replies.
        judge_round: How many times the judge was asked before without giving a verdict.
        judge_request_count: How many requests went to the judge, including replayed ones.
        can_repeat_judge: False after a judge's error that replay would not repeat. A verdict
            from a later round would then never be replayed.
        new_call_counts: How many calls were made, as opposed to replayed, by role.
        suspended_role: The role of a request that was neither stored nor possible to send.
        error: The first exception of `ask`. It ends the sample even if the task catches it.
    """

    def __init__(
        self,
        context: AskContext,
        run: RunFile | None,
        row: ItemRow,
        sample_index: int,
        records: Sequence[ReplayRecord],
        judge_round: int,
    ) -> None:
        self.item = row.to_item()
        self.run_tools = context.tools
        self.environment: Any = None
        self.replay = SampleReplay(records)
        self.output_length = 0
        self.judge_request_count = 0
        self.can_repeat_judge = True
        self.new_call_counts = {MODEL_ROLE: 0, JUDGE_ROLE: 0}
        self.suspended_role: str | None = None
        self.error: BaseException | None = None
        self._context = context
        self._run = run
        self._row = row
        self._sample_index = sample_index
        self.judge_round = judge_round
        self._item_system = self.item.system
        # A list is decoded again, because the task may modify the one in `self.item`.
        prompt = self.item.prompt
        self._item_prompt = prompt if isinstance(prompt, str) else decode_json(row.prompt)
        self._next_step = self.replay.first_new_step
        self._requests: list[str | None] = []
        self._tool_call_hashes: list[bytes] = []
        self._last_exchange: tuple[Prompt, Reply] | None = None

    @property
    def judge_accepts_images(self) -> bool:
        backend = self._context.backends.get(JUDGE_ROLE)
        return Capability.IMAGES in getattr(backend, "capabilities", ())

    async def __call__(self, prompt: Prompt, *, judge: bool = False) -> str:
        if self.run_tools and not judge:
            return (await run_agent(self, prompt)).text
        return (await self.generate_reply(prompt, judge=judge)).text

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
        if self.error:
            raise self.error
        self.judge_request_count += judge
        options = {}
        if tools or tool_choice or output_schema or continuations:
            options = _collect_options(tools, tool_choice, output_schema, continuations)
        try:
            reply = await self._get_reply(prompt, JUDGE_ROLE if judge else MODEL_ROLE, options)
            if not judge:
                self.output_length += reply.usage.output if reply.usage else len(reply.text)
            if reply.truncated and judge:
                raise SampleAborted(SampleStatus.UNJUDGED, _TRUNCATED_JUDGE_REASON)
            if reply.truncated:
                raise SampleAborted(SampleStatus.TRUNCATED)
        except _SAMPLE_ENDING_ERRORS as error:
            self.error = self.error or error
            raise
        text = strip_reasoning(replace_surrogates(reply.text))
        if text != reply.text:
            reply = reply.model_copy(update={"text": text})
        if not judge:
            self._last_exchange = (prompt if isinstance(prompt, str) else list(prompt), reply)
        return reply

    async def call_tool(self, tool: Tool | None, call: ToolCall) -> Message:
        if self.error:
            raise self.error
        try:
            return await self._get_tool_result(tool, call)
        except _SAMPLE_ENDING_ERRORS as error:
            self.error = self.error or error
            raise

    def build_scoring_context(self) -> ScoringContext:
        """Return what the scorers see: the last exchange with the model."""
        prompt, reply = self._last_exchange or ([], Reply(text=""))
        messages = [*to_messages(prompt), reply.to_message()]
        metadata = reply.metadata or {}
        return ScoringContext(
            self.item,
            reply.text,
            messages,
            metadata,
            self.environment,
            self,
            reply.log_likelihoods or (),
        )

    def pop_missing_verdict(self) -> str | None:
        """If the judge gave no verdict, return why, and let the sample continue."""
        error = self.error
        if not isinstance(error, SampleAborted) or error.status != SampleStatus.UNJUDGED:
            return None
        self.error = None
        return str(error)

    async def _get_reply(self, prompt: Prompt, role: str, options: dict[str, Any]) -> Reply:
        endpoint = self._context.settings.endpoints.get(role)
        if endpoint is None:
            raise InputError("the task asked a judge, but its `judge` attribute is not set")
        if self._run and not isinstance(prompt, str):
            prompt = replace_images_by_references(prompt, self._run.connection)
        encoded_request = self._encode_request(prompt, role, options)
        turn = len(self._requests)
        occurrence = self._requests.count(encoded_request)
        self._requests.append(encoded_request)

        stored = self.replay.pop_last_attempt(encoded_request, occurrence)
        if stored and _is_final(stored, endpoint.max_tokens):
            if stored.status == CallStatus.REFUSED:
                raise self._abort_for_error(Refused(stored.text or ""), role)
            return stored.to_reply()
        self._check_can_call(role)
        request = self._build_request(prompt, role, options, turn, occurrence)
        key = CallKey(
            item=self._row.item_index,
            sample=self._sample_index,
            step=stored.step if stored else self._allocate_step(),
            attempt=stored.attempt + 1 if stored else 0,
            role=role,
            request=encoded_request,
            occurrence=occurrence,
            max_tokens=endpoint.max_tokens,
        )
        self.new_call_counts[role] += 1
        try:
            return await self._context.call_functions[role](key, request)
        except BackendError as error:
            if role == JUDGE_ROLE and error.status != CallStatus.REFUSED:
                self.can_repeat_judge = False
            raise self._abort_for_error(error, role) from None

    def _check_can_call(self, role: str) -> None:
        if role not in self._context.call_functions:
            self.suspended_role = self.suspended_role or role
            raise SampleSuspended

    def _encode_request(self, prompt: Prompt, role: str, options: dict[str, Any]) -> str | None:
        """The hash of this text finds stored calls, so its form must never change."""
        values: dict[str, Any]
        if role == JUDGE_ROLE:
            values = {"prompt": prompt, "judge": self._context.judge_identity}
            if self.judge_round:
                values["round"] = self.judge_round
        elif prompt != self._item_prompt:
            values = {"prompt": prompt, "judge": False}
        elif options:
            values = {"prompt": None, "judge": False}
        else:
            return None
        if options:
            values["options"] = compute_options_digest(options)
        return json.dumps(values)

    def _build_request(
        self, prompt: Prompt, role: str, options: dict[str, Any], turn: int, occurrence: int
    ) -> Request:
        settings = self._context.settings
        endpoint = settings.endpoints[role]
        is_model = role == MODEL_ROLE
        is_repeated = (
            is_model and settings.n > 1 and to_messages(prompt) == to_messages(self._item_prompt)
        )
        if self._run and not isinstance(prompt, str):
            prompt = resolve_image_references(prompt, self._run.connection)
        field_names = self._context.field_names.get(role)
        try:
            request = Request(
                messages=to_messages(
                    prompt, endpoint.system or (self._item_system if is_model else None)
                ),
                seed=compute_seed(
                    settings.seed,
                    self._sample_index,
                    occurrence,
                    0 if is_model else self.judge_round,
                ),
                temperature=endpoint.temperature,
                max_tokens=endpoint.max_tokens,
                reasoning_effort=endpoint.reasoning_effort,
                repeated=is_repeated,
                item=self._row.id,
                sample=self._sample_index,
                step=turn,
                fields=select_fields(self._row.to_item(), field_names) if field_names else None,
                **options,
            )
        except ValidationError as error:
            problem = format_validation_error(error)
            raise InputError(f"item {self._row.id} has an invalid prompt: {problem}") from None
        if options or not isinstance(prompt, str):
            self._context.check_request(role, request)
        return request

    def _allocate_step(self) -> int:
        self._next_step += 1
        return self._next_step - 1

    def _abort_for_error(self, error: BackendError, role: str) -> SampleAborted:
        """Only the model's own refusal counts against it. Anything else is missing data."""
        status = SampleStatus.FAILED
        if isinstance(error, Refused) and not error.is_missing_data:
            status = SampleStatus.REFUSED if role == MODEL_ROLE else SampleStatus.UNJUDGED
        elif (
            isinstance(error, RateLimited)
            and role == MODEL_ROLE
            and not self._context.settings.retries
        ):
            status = SampleStatus.DROPPED
        return SampleAborted(status, str(error))

    async def _get_tool_result(self, tool: Tool | None, call: ToolCall) -> Message:
        if self._run is None:
            raise SampleSuspended  # a dry run never runs a tool
        call_hash = compute_tool_call_hash(call)
        occurrence = self._tool_call_hashes.count(call_hash)
        self._tool_call_hashes.append(call_hash)
        key = ToolResultKey(self._row.item_index, self._sample_index, call_hash, occurrence)
        if stored := find_tool_result(self._run, key):
            if tool and tool.is_stateful:
                await execute_tool_call(tool, call)  # rebuilds the sample's state
            return stored
        self._check_can_call(MODEL_ROLE)
        start_time = monotonic()
        message = await execute_tool_call(tool, call, self._context.redactor)
        write_tool_result(self._run, key, call["name"], message, monotonic() - start_time)
        self._run.commit()
        return message


def _collect_options(
    tools: Sequence[ToolSpec],
    tool_choice: str | None,
    output_schema: Any,
    continuations: Sequence[str],
) -> dict[str, Any]:
    """Return the optional fields of a `Request` that are set."""
    if isinstance(output_schema, type) and issubclass(output_schema, BaseModel):
        output_schema = build_strict_schema(output_schema)
    options = {
        "tools": list(tools),
        "tool_choice": tool_choice,
        "output_schema": output_schema,
        "continuations": list(continuations),
    }
    return {name: value for name, value in options.items() if value}


def _is_final(stored: ReplayRecord, max_tokens: int | None) -> bool:
    """Whether a stored attempt stands, so that its request is not sent again."""
    if stored.status == CallStatus.TRUNCATED and stored.role == MODEL_ROLE:
        return stored.max_tokens == max_tokens
    return stored.status in (CallStatus.OK, CallStatus.TRUNCATED, CallStatus.REFUSED)
