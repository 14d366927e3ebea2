"""`harness sweep`."""

from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections import defaultdict
from typing import Any

import harness
from harness.cli.exit_codes import ExitCode
from harness.cli.flags import add_flag, add_setting_flags, build_field_converter, build_keywords
from harness.cli.output import (
    OutputOptions,
    add_output_flags,
    estimate_and_print,
    execute_and_print,
)
from harness.cli.shared_arguments import add_margin_flag, add_task_arguments
from harness.errors import InputError
from harness.settings import SweepSettings, get_flags

USAGE = "TASK... [flags]"

_VARIED_FLAGS_HINT = (
    "A sweep varies only -n 1,3, --seeds A,B, and a repeated --model or -p, such as a task "
    "file's -p temperature=0 -p temperature=1"
)
_FLAG_OVERRIDES: dict[str, dict[str, Any]] = {
    "n": {
        "type": build_field_converter(SweepSettings, "n"),
        "metavar": "N,N",
        "help": "the numbers of samples per item to compare, such as 1,3,5 (default: 1)",
    },
    "against": {"help": SUPPRESS},  # the API rejects it, and suggests --race
    "params": {"help": "a parameter of the task; repeat a KEY to compare its values"},
    "model": {
        "action": "append",
        "help": "PROVIDER/MODEL, or the model's own name if a backend is given; "
        "repeat it to compare models",
    },
    "price": {
        "action": "append",
        "help": "US dollars per million tokens; repeat it in the order of the models",
    },
}


class _StoreOnceAction(Action):
    """Rejects a second value. argparse would keep only the last, where the user expects both."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None
    ) -> None:
        if getattr(namespace, self.dest, value) != value:
            parser.error(f"{flag} is given twice. {_VARIED_FLAGS_HINT}")
        setattr(namespace, self.dest, value)


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.register("action", None, _StoreOnceAction)
    add_task_arguments(parser, nargs="+")
    for field_name in get_flags(SweepSettings):
        add_flag(parser, SweepSettings, field_name)
    parser.add_argument(
        "--out", metavar="DIRECTORY", help="the directory for the run files (default: ./runs)"
    )
    add_margin_flag(parser)
    add_output_flags(parser)
    add_setting_flags(parser, overrides=_FLAG_OVERRIDES)


def execute_command(arguments: dict[str, Any]) -> ExitCode:
    """Run the sweep, or estimate its cost, and print the result."""
    options = OutputOptions.pop_from(arguments)
    output_directory = arguments.pop("out", None)
    is_dry_run = arguments.pop("dry_run", False)
    keywords = _build_sweep_keywords(arguments)
    if is_dry_run:
        return estimate_and_print(lambda: harness.dry_run(sweep=True, **keywords), options)
    return execute_and_print(lambda: harness.sweep(out=output_directory, **keywords), options)


def _build_sweep_keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    """Convert the repeated flags to the API's `models`, `prices` and `vary`."""
    keywords = build_keywords(arguments)
    if len(keywords.get("options", ())) < len(arguments.get("options", ())):
        raise InputError(f"-b is given twice with the same KEY. {_VARIED_FLAGS_HINT}")
    keywords["models"] = ",".join(keywords.pop("model", ()))
    prices = keywords.pop("price", [])
    if len(prices) == 1:
        keywords["price"] = prices[0]
    else:
        keywords["prices"] = prices
    return keywords | _split_parameters(arguments.get("params", []))


def _split_parameters(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    """Return the keys with one value as `params`, and those with several as `vary`."""
    values_by_key = defaultdict(list)
    for key, value in pairs:
        values_by_key[key].append(value)
    return {
        "params": {key: values[0] for key, values in values_by_key.items() if len(values) == 1},
        "vary": {key: values for key, values in values_by_key.items() if len(values) > 1},
    }
