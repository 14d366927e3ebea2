"""Reads the signatures of users' functions, whose annotations may not be evaluable."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any, ForwardRef, evaluate_forward_ref


def get_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of `function`, without failing on an undefined annotation."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def resolve_parameter_type(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Evaluate one annotation. A type imported under `TYPE_CHECKING` counts as `Any`."""
    if parameter.annotation is parameter.empty:
        return Any
    definition = function.__init__ if inspect.isclass(function) else inspect.unwrap(function)
    try:
        return evaluate_forward_ref(
            ForwardRef("annotation"),
            globals=getattr(definition, "__globals__", {}),
            locals={"annotation": parameter.annotation},
        )
    except NameError:
        return Any
