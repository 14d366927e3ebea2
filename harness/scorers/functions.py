"""Converts a user's function to a scorer."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any

from harness.errors import format_unknown_name, truncate_text
from harness.plugins import bind_options, instantiate_plugin
from harness.scoring import Score, Scorer, ScoringContext
from harness.signatures import get_parameters
from harness.threads import run_in_daemon_thread

_ARGUMENT_NAMES = ("reply", "item", "messages", "context")


def create_function_scorer(function: Callable[..., Any]) -> Scorer:
    """Return a scorer that calls `function` with the arguments that it names.

    Raises:
        ValueError: `function` is not callable, or has a required parameter of another name.
    """
    if not callable(function):
        raise ValueError(f"expected a function, not a {type(function).__name__}")
    names = _select_argument_names(function)
    is_async = inspect.iscoroutinefunction(function)

    async def score_sample(context: ScoringContext) -> Score:
        arguments = {
            name: context if name == "context" else getattr(context, name) for name in names
        }
        call = partial(function, **arguments)
        result = call() if is_async else await run_in_daemon_thread(call)
        return convert_to_score(await result if inspect.isawaitable(result) else result)

    return score_sample


def create_plugin_scorer(plugin: Any, options: Mapping[str, Any], location: str) -> Scorer:
    """Return a scorer for an entry point, which is a scoring function or a factory of one."""
    is_scoring_function = inspect.isfunction(plugin) and any(
        name in _ARGUMENT_NAMES for name in get_parameters(plugin)
    )
    if is_scoring_function:
        arguments = bind_options(plugin, options, location, _ARGUMENT_NAMES)
        return create_function_scorer(partial(plugin, **arguments))
    return create_function_scorer(instantiate_plugin(plugin, options, location))


def convert_to_score(result: Any) -> Score:
    """Convert a Boolean or a number from 0 to 1. Any other `result` is missing data."""
    if isinstance(result, Score):
        return result
    if getattr(result, "shape", None) == ():  # a NumPy scalar
        result = result.item()
    if isinstance(result, Real) and 0 <= float(result) <= 1:
        return Score(value=float(result))
    explanation = f"expected a Boolean or a number from 0 to 1, not {truncate_text(repr(result))}"
    return Score(value=None, explanation=explanation)


def _select_argument_names(function: Callable[..., Any]) -> list[str]:
    names = []
    for name, parameter in get_parameters(function).items():
        if parameter.kind is parameter.VAR_KEYWORD:
            return list(_ARGUMENT_NAMES)
        if name in _ARGUMENT_NAMES:
            names.append(name)
        elif parameter.default is parameter.empty:
            raise ValueError(format_unknown_name("parameter", name, _ARGUMENT_NAMES))
    return names
