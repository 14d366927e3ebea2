"""The output flags, and the printing of a result with its exit code."""

import json
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from typing import Any, Self

from harness.blocks import Block
from harness.cli.closed_pipes import ignore_closed_pipe
from harness.cli.env_file import add_env_file_to_command
from harness.cli.exit_codes import ExitCode
from harness.cli.gates import Threshold, parse_threshold, require_scorers
from harness.errors import Interrupted
from harness.rendering.escaping import escape_control_characters
from harness.rendering.terminal import print_blocks
from harness.results.base import DisplayableResult
from harness.results.summary import Summary
from harness.results.sweep import Sweep

_FORMAT_FLAGS = ("--json", "--markdown")
_OUTPUT_FLAGS: dict[str, dict[str, Any]] = {
    "--json": {"action": "store_true", "help": "print the result as JSON"},
    "--markdown": {
        "action": "store_true",
        "help": "print the result as Markdown, for a pull request",
    },
    "--full": {"action": "store_true", "help": "print all tables with all their rows"},
    "--fail-under": {
        "action": "append",
        "type": parse_threshold,
        "metavar": "[SCORER=]VALUE",
        "help": "exit with code 1 if the accuracy, or the mean of a named scorer, is below "
        "VALUE (from 0 to 1); can be repeated",
    },
}


@dataclass(frozen=True)
class OutputOptions:
    """The values of the flags that affect only what is printed and the exit code."""

    json: bool = False
    markdown: bool = False
    full: bool = False
    fail_under: Sequence[Threshold] = ()
    env_file: str | None = None  # repeated in the printed `resume` command

    @classmethod
    def pop_from(cls, arguments: dict[str, Any]) -> Self:
        """Remove the output flags from `arguments`, and return their values."""
        names = [field.name for field in fields(cls) if field.name in arguments]
        return cls(**{name: arguments.pop(name) for name in names})


def add_output_flags(parser: ArgumentParser, flags: Iterable[str] = tuple(_OUTPUT_FLAGS)) -> None:
    """Add the output flags that are named in `flags` (default: all)."""
    group = parser.add_argument_group("output")
    format_group = group.add_mutually_exclusive_group()
    for flag in flags:
        target_group = format_group if flag in _FORMAT_FLAGS else group
        target_group.add_argument(flag, **_OUTPUT_FLAGS[flag])


def _print_blocks(blocks: Iterable[Block], options: OutputOptions) -> None:
    with ignore_closed_pipe(sys.stdout):  # a failed gate must still set the exit code
        if options.markdown:
            from harness.rendering.markdown import render_markdown

            print(render_markdown(blocks), end="\n\n")
        else:
            print_blocks(blocks)


def _print_json(value: Any) -> None:
    with ignore_closed_pipe(sys.stdout):
        print(json.dumps(value))


def print_result(result: DisplayableResult, options: OutputOptions) -> None:
    """Print `result` to stdout, as JSON or as display blocks."""
    if options.json:
        _print_json(result.model_dump(mode="json"))
    else:
        _print_blocks(result.to_blocks(options.full), options)


def print_record[Record](
    record: Record, describe_record: Callable[[Record], Iterable[Block]], options: OutputOptions
) -> None:
    """Print `record` to stdout, as JSON or as the blocks that `describe_record` returns."""
    if options.json:
        _print_json(record)
    else:
        _print_blocks(describe_record(record), options)


def _compute_result[Result](compute: Callable[[], Result], options: OutputOptions) -> Result:
    """Call `compute`. What the user's code prints goes to stderr if stdout has a fixed format."""
    stream = sys.stderr if options.json or options.markdown else sys.stdout
    with require_scorers(options.fail_under), redirect_stdout(stream):
        return compute()


def estimate_and_print(
    estimate: Callable[[], DisplayableResult], options: OutputOptions
) -> ExitCode:
    """Call `estimate`, which is a dry run, and print its result."""
    print_result(_compute_result(estimate, options), options)
    return ExitCode.SUCCESS


def execute_and_print(execute: Callable[[], Summary | Sweep], options: OutputOptions) -> ExitCode:
    """Call `execute` and print its result, or its partial result if it is interrupted."""
    try:
        result = _compute_result(execute, options)
    except Interrupted as interruption:
        _add_env_file_to_resume_commands(interruption.summary, options)
        print_result(interruption.summary, options)
        return ExitCode.INTERRUPTED
    except BrokenPipeError:  # from a warning on stderr, before the run has a result
        return ExitCode.INCOMPLETE
    _add_env_file_to_resume_commands(result, options)
    print_result(result, options)
    return check_runs(result, options)


def _add_env_file_to_resume_commands(result: Summary | Sweep, options: OutputOptions) -> None:
    resumable_results: list[Summary | Sweep] = [result]
    if isinstance(result, Sweep):
        resumable_results += result.runs
    for resumable in resumable_results:
        if resumable.resume:
            resumable.resume = add_env_file_to_command(resumable.resume, options.env_file)


def check_runs(result: Summary | Sweep, options: OutputOptions) -> ExitCode:
    """Return the exit code for `result`. Print its reason to stderr unless stdout has it."""
    summaries = result.runs if isinstance(result, Sweep) else [result]
    for summary in summaries:
        if summary.accuracy is None:
            if options.json:
                command = summary.format_resume_command(result.resume)
                _print_message(f"incomplete: {summary.stopped}. To finish: {command}")
            return ExitCode.INCOMPLETE
    if isinstance(result, Sweep) and result.race and result.race.winner is not None:
        summaries = [summaries[result.race.winner]]  # the others were dropped, as intended
    # If a metric is given twice, its last threshold applies.
    thresholds = {threshold.scorer: threshold for threshold in options.fail_under}.values()
    exit_codes = [_check_threshold(threshold, summaries, options) for threshold in thresholds]
    if any(summary.gate_failed for summary in summaries):
        exit_codes.append(ExitCode.GATE_FAILED)
    return max(exit_codes, default=ExitCode.SUCCESS)


def _check_threshold(
    threshold: Threshold, summaries: list[Summary], options: OutputOptions
) -> ExitCode:
    """Test the run with the lowest value."""
    values = []
    for summary in summaries:
        value = threshold.get_value(summary)
        if value is None:
            _print_gate_message(
                f"gate undecided: more items of {summary.run} lack a score from "
                f"{threshold.scorer} than --max-missing allows",
                options,
            )
            return ExitCode.INCOMPLETE
        values.append(value)
    lowest_value = min(values)
    if lowest_value >= threshold.minimum:
        return ExitCode.SUCCESS
    lowest_summary = summaries[values.index(lowest_value)]
    _print_gate_message(threshold.format_failure(lowest_summary, lowest_value), options)
    return ExitCode.GATE_FAILED


def _print_gate_message(message: str, options: OutputOptions) -> None:
    if options.markdown:
        _print_blocks([message], options)
    _print_message(message)


def _print_message(message: str) -> None:
    with ignore_closed_pipe(sys.stderr):
        print(escape_control_characters(message), file=sys.stderr)
