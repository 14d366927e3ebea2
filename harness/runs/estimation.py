"""`--dry-run`: the first prompt of a run or sweep, and the range of its usage."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice
from math import ceil

from harness.backend import Capability, Reply, Request, Usage
from harness.client.budget import Spend
from harness.client.cancellation import SampleSuspended
from harness.client.endpoints import BackendPool
from harness.client.token_estimates import compute_max_input_tokens, estimate_input_tokens
from harness.errors import InputError
from harness.execution.context import AskContext, UnsupportedRequest
from harness.execution.sampler import Sampler
from harness.messages import Message, ToolCall
from harness.results.models import Estimate, ReusedUsage
from harness.runs.items import iter_task_rows
from harness.runs.job import connect_tools
from harness.runs.reuse import ReusedReplies
from harness.runs.setup import RunSetup
from harness.runs.wrong_items import select_wrong_items
from harness.settings import MODEL_ROLE, Settings
from harness.storage.records import CallKey
from harness.voting import StopRule

_PLACEHOLDER_REPLY = "0"


class EstimateJob:
    """Samples each item of each run, with a placeholder reply to every call that is not reused."""

    def __init__(self, runs: Sequence[Settings], pool: BackendPool) -> None:
        self._estimators = [
            _RunEstimator(RunSetup(settings).load_endpoints(pool)) for settings in runs
        ]

    async def execute(self) -> None:
        """Sample the items of each run."""
        for estimator in self._estimators:
            async with connect_tools(estimator.setup):
                await estimator.sample_items()

    def finish(self) -> Estimate:
        """Return the sum of the runs' estimates."""
        minimum = Spend()
        maximum = Spend()
        reused = Spend()
        for estimator in self._estimators:
            minimum = minimum.add(estimator.minimum).add(estimator.reused)
            maximum = maximum.add(estimator.maximum).add(estimator.reused)
            reused = reused.add(estimator.reused)
        endpoints = [each for run in self._estimators for each in run.setup.endpoints.values()]
        runs_tools = any(estimator.runs_tools for estimator in self._estimators)
        is_bounded = not runs_tools and all(loaded.output_limit for loaded in endpoints)
        is_priced = all(loaded.prices.compute_max_cost(1, 1) is not None for loaded in endpoints)
        first_run = self._estimators[0]
        model = first_run.setup.endpoints.get(MODEL_ROLE)
        reused_usage = ReusedUsage(
            calls=int(reused.calls),
            tokens=int(reused.tokens),
            cost_usd=reused.cost if is_priced else None,
        )
        return Estimate(
            items=first_run.item_count,
            simulated=model is not None and model.is_simulated,
            first_prompt=first_run.first_prompt,
            first_gold=first_run.first_gold,
            calls=(int(minimum.calls), None if runs_tools else int(maximum.calls)),
            tokens=(int(minimum.tokens), int(maximum.tokens) if is_bounded else None),
            cost_usd=(minimum.cost, maximum.cost if is_bounded else None) if is_priced else None,
            reused=reused_usage if first_run.setup.settings.reuse else None,
        )


class _RunEstimator:
    """Sums the usage of one run: the reused part, and the minimum and maximum of the rest."""

    def __init__(self, setup: RunSetup) -> None:
        settings = setup.settings
        self.setup = setup
        rows = iter_task_rows(
            setup.task, settings.limit, select_wrong_items(settings.only_wrong, setup.task)
        )
        # Reading the first row starts the task's items() outside the event loop.
        self._first_rows = list(islice(rows, 1))
        self._rows = chain(self._first_rows, rows)
        self.first_gold = self._first_rows[0].gold if self._first_rows else ""
        self.item_count = 0
        self.runs_tools = False
        self.first_prompt: list[Message] = []
        self.minimum = Spend()
        self.maximum = Spend()
        self.reused = Spend()
        self._reused_replies: ReusedReplies | None = None
        stop_rule = StopRule(settings.stop, settings.n, settings.confidence)
        self._min_sample_count = len(stop_rule.find_needed_samples([]))

    async def sample_items(self) -> None:
        settings = self.setup.settings
        call_functions = dict.fromkeys(self.setup.endpoints, self._record_call)
        context = self.setup.build_ask_context(call_functions)
        user_endpoint = self.setup.user_settings.model_endpoint
        if not user_endpoint.backend and not user_endpoint.model:
            # The default backend only previews the task, so its capabilities are not checked.
            context = replace(context, backends={})
        sampler = Sampler(self.setup.task, context, None)
        if context.tools or Capability.TOOLS in self.setup.task.required_capabilities:
            await self._detect_tool_loop(context)
        if not settings.reuse:  # all samples of an item are alike, so the first stands for all
            await self._take_samples(sampler, 1)
            return
        self._reused_replies = ReusedReplies(self.setup)
        try:
            await self._take_samples(sampler, settings.n)
        finally:
            self._reused_replies.close()

    async def _detect_tool_loop(self, context: AskContext) -> None:
        """Reply with a tool call. A dry run suspends a task that tries to run it."""

        async def call_first_tool(key: CallKey, request: Request) -> Reply:
            calls = [
                ToolCall(id="0", name=tool["name"], arguments={}) for tool in request.tools or ()
            ]
            return Reply(text=_PLACEHOLDER_REPLY, tool_calls=calls[:1])

        call_functions = dict.fromkeys(context.call_functions, call_first_tool)
        sampler = Sampler(self.setup.task, replace(context, call_functions=call_functions), None)
        for row in self._first_rows:
            try:
                await sampler.take_sample(row, 0)
            except SampleSuspended:
                self.runs_tools = True
            except InputError:
                continue

    async def _take_samples(self, sampler: Sampler, sample_count: int) -> None:
        for row in self._rows:
            self.item_count += 1
            for sample_index in range(sample_count):
                try:
                    await sampler.take_sample(row, sample_index)
                except UnsupportedRequest:
                    raise
                except InputError, SampleSuspended:
                    continue  # a task may fail on the placeholder reply

    async def _record_call(self, key: CallKey, request: Request) -> Reply:
        self.first_prompt = self.first_prompt or request.messages
        if self._reused_replies is None:
            self._add_new_call(key, request, self._min_sample_count, self.setup.settings.n)
        elif stored := self._reused_replies.find_reply(key.role, request):
            tokens = (stored.input or 0) + (stored.output or 0)
            self.reused = self.reused.add(Spend(1, tokens, stored.cost or 0))
            return stored.to_reply()
        else:
            self._add_new_call(key, request, int(key.sample < self._min_sample_count), 1)
        return Reply(
            text=_PLACEHOLDER_REPLY, log_likelihoods=[0.0] * len(request.continuations or ())
        )

    def _add_new_call(self, key: CallKey, request: Request, min_count: int, max_count: int) -> None:
        loaded = self.setup.endpoints[key.role]
        usage = Usage(input=round(estimate_input_tokens(request)), output=1)
        min_cost = loaded.prices.compute_cost(usage) or 0
        min_count = ceil(min_count / loaded.endpoint.choices_per_request)
        self.minimum = self.minimum.add(Spend(1, usage.input + usage.output, min_cost), min_count)

        # A later call may quote each earlier reply in full.
        quoted_tokens = key.step * (self.setup.endpoints[MODEL_ROLE].output_limit or 0)
        max_input = compute_max_input_tokens(request) + quoted_tokens
        max_output = loaded.output_limit or 0
        max_cost = loaded.prices.compute_max_cost(max_input, max_output) or 0
        self.maximum = self.maximum.add(Spend(1, max_input + max_output, max_cost), max_count)
