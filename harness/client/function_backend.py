"""Adapts a plain function, blocking or async, to the `Backend` protocol."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from harness.backend import Reply, Request
from harness.errors import InputError
from harness.plugins import bind_options
from harness.signatures import get_parameters
from harness.threads import run_in_daemon_thread
from harness.validation import validate_input

# A parameter with one of these names gets that field of the request, even if a column has it.
_GENERATION_FIELDS = ("messages", "seed", "temperature", "max_tokens", "reasoning_effort")
# A parameter with one of these names gets that field of the request, unless a column has it.
_POSITION_FIELDS = ("item", "sample", "step", "number", "repeated")


class FunctionBackend:
    """Calls a function with the arguments that it names.

    The first parameter gets the prompt, or the `messages` or the `request` if it has that name.
    Each further parameter gets an option, a field of the request or a column of the item's row.

    Attributes:
        field_names: The columns that the function accepts.
        required_field_names: Those of them that have no default value.
        depends_on_item_id: Whether the function receives the item's id.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        options: Mapping[str, Any],
        plugin_name: str,
        owner: Any = None,
    ) -> None:
        parameters = list(get_parameters(function).values())
        if not parameters:
            raise InputError(f"{plugin_name} must take the prompt as its first argument")
        first, *others = parameters
        unbound = [
            parameter
            for parameter in others
            if parameter.name not in options
            and parameter.name != "model"
            and parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        ]
        self._owner = owner
        self._plugin_name = plugin_name
        self._first_name = first.name
        self._takes_request = (
            bool(owner) or first.name == "request" or "Request" in str(first.annotation)
        )
        self._unbound_names = [parameter.name for parameter in unbound]
        arguments = bind_options(function, options, plugin_name, [first.name, *self._unbound_names])
        self._function = partial(function, **arguments)
        self._is_blocking = not inspect.iscoroutinefunction(function)

        self.depends_on_item_id = "item" in self._unbound_names
        self.field_names = [name for name in self._unbound_names if name not in _GENERATION_FIELDS]
        self.required_field_names = [
            parameter.name
            for parameter in unbound
            if parameter.default is parameter.empty
            and parameter.name not in (*_GENERATION_FIELDS, *_POSITION_FIELDS)
        ]
        # A function such as `answer(question, user_id)` is called with the row, so its first
        # parameter may name a column too.
        if self.required_field_names and first.name not in ("prompt", "messages", "request"):
            self.field_names.append(first.name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._owner, name)

    async def complete(self, request: Request) -> Any:
        """Call the function, in a thread if it blocks."""
        call = partial(
            self._function, self._get_first_argument(request), **self._get_keywords(request)
        )
        result = await run_in_daemon_thread(call) if self._is_blocking else call()
        if inspect.isawaitable(result):
            result = await result
        return self._parse_result(result) if isinstance(result, Mapping) else result

    def _get_first_argument(self, request: Request) -> Any:
        if self._takes_request:
            return request
        if self._first_name == "messages":
            return request.messages
        return (request.fields or {}).get(self._first_name, request.prompt)

    def _get_keywords(self, request: Request) -> dict[str, Any]:
        keywords = {}
        for name in self._unbound_names:
            if request.fields and name in request.fields:
                keywords[name] = request.fields[name]
            elif (
                name in (*_GENERATION_FIELDS, *_POSITION_FIELDS)
                and getattr(request, name) is not None
            ):
                keywords[name] = getattr(request, name)
        return keywords

    def _parse_result(self, result: Mapping[Any, Any]) -> Reply:
        metadata = {
            str(key): value for key, value in result.items() if key not in ("text", "usage")
        }
        values = {key: result[key] for key in ("text", "usage") if key in result}
        if values.get("text", "") is None:
            values["text"] = ""
        prefix = f"{self._plugin_name} returned a dict in which "
        return validate_input(Reply, {**values, "metadata": metadata or None}, prefix)
