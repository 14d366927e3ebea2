"""The subprocess that compares expressions with math-verify; see math_process.py.

It runs as a script and imports nothing from `harness`. Each line of stdin is a JSON list of
expressions: one to check that it can be evaluated, or a gold and a vote to compare. Each line of
stdout is the result as a JSON boolean. The process exits if a request exceeds the timeout, which
is its only argument.
"""

import faulthandler
import json
import logging
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import math_verify
import sympy  # type: ignore[import-untyped]

_DECIMAL_DIGIT_COUNT = 6
_MIN_NUMERIC_PRECISION = 15
_EXTRA_PRECISION = 10
_MAX_LEADING_ZEROS = 1000
_MAX_FACTORIAL_ARGUMENT = 10_000
_MAX_POWER_DIGITS = 100_000

# math-verify's removal of units also removes variables, such as the h of "\pi r^2 h", and all
# text after the first "\text". It is therefore enabled only for an ending that is no variable.
_UNIT_ENDING = re.compile(
    r"""
    (?: (?<![a-zA-Z\\]) (?: [a-zA-Z]{3,} | [cmk]m | kg | ft | lb | hr | [ap]\.?m | st | rd | th )
        \.?
      | \\(?: text\w* | mbox | mathrm ) \{ (?! [ei]\} ) [^{}]* \} (?: \^\{?\d\}? )?
    ) $
    """,
    re.VERBOSE,
)
_TEXT_BEFORE_NUMBER = re.compile(r"\\(?:text\w*|mbox|mathrm)\{.*(?<!\^)(?<!\^\{)(?<!\^\{-)\d")
_WITH_UNIT_REMOVAL = math_verify.LatexExtractionConfig()
_WITHOUT_UNIT_REMOVAL = math_verify.LatexExtractionConfig(
    normalization_config=replace(_WITH_UNIT_REMOVAL.normalization_config, units=False)
)


@lru_cache(maxsize=4096)
def parse_expression(expression: str) -> Any:
    """Return math-verify's readings of `expression`: a SymPy object, if valid, and a string."""
    has_unit = _UNIT_ENDING.search(expression) and not _TEXT_BEFORE_NUMBER.search(expression)
    latex_config = _WITH_UNIT_REMOVAL if has_unit else _WITHOUT_UNIT_REMOVAL
    return math_verify.parse(
        f"\\boxed{{{expression}}}",
        [latex_config, math_verify.ExprExtractionConfig()],
        parsing_timeout=None,
    )


def can_evaluate(expression: str) -> bool:
    """Return whether every power and factorial in `expression` is within the size limits."""
    for tree in _iterate_trees(expression):
        # Inner nodes come first, so no node is evaluated before its operands have been checked.
        if any(map(_is_oversized, sympy.postorder_traversal(tree))):
            return False
        with suppress(Exception):  # SymPy raises many types; only the duration matters here
            tree.doit()
    return True


def is_equal(gold: str, vote: str) -> bool:
    # math-verify's tolerances are absolute, so by default all very small numbers are equal.
    trees = (*_iterate_trees(gold), *_iterate_trees(vote))
    zero_count = max(map(_count_leading_zeros, trees), default=0)
    return bool(
        math_verify.verify(
            parse_expression(gold),
            parse_expression(vote),
            float_rounding=_DECIMAL_DIGIT_COUNT + zero_count,
            numeric_precision=max(_MIN_NUMERIC_PRECISION, zero_count + _EXTRA_PRECISION),
            timeout_seconds=None,
        )
    )


def _iterate_trees(expression: str) -> Iterator[Any]:
    for reading in parse_expression(expression):
        if isinstance(reading, sympy.MatrixBase):
            yield from reading.flat()
        elif isinstance(reading, sympy.Basic):
            yield reading


def _compute_magnitude(node: Any) -> Any:
    """Return the absolute value of `node` as a SymPy float, or None if it is no finite number."""
    with suppress(Exception):  # SymPy raises many types for an expression that it cannot evaluate
        if node.is_number:
            magnitude = abs(node.evalf()).evalf()
            return magnitude if magnitude.is_Float else None
    return None


def _is_oversized(node: Any) -> bool:
    if isinstance(node, sympy.factorial | sympy.factorial2 | sympy.gamma):
        argument = _compute_magnitude(node.args[0])
        return bool(argument and argument > _MAX_FACTORIAL_ARGUMENT)
    if isinstance(node, sympy.Pow):
        base = _compute_magnitude(node.base)
        exponent = _compute_magnitude(node.exp)
        return bool(base and exponent and abs(_compute_log10(base)) * exponent > _MAX_POWER_DIGITS)
    return False


def _compute_log10(magnitude: Any) -> float:
    return float(sympy.log(magnitude, 10))


def _count_leading_zeros(node: Any) -> int:
    """Return the most zeros after the decimal point among the numeric parts of `node`."""
    if magnitude := _compute_magnitude(node):
        return int(min(max(-_compute_log10(magnitude), 0), _MAX_LEADING_ZEROS))
    return max(map(_count_leading_zeros, getattr(node, "args", ())), default=0)


def main() -> None:
    timeout_seconds = float(sys.argv[1])
    responses = sys.stdout
    sys.stdout = sys.stderr  # a library's output must not be read as a response
    logging.disable()
    is_equal("\\frac{x}{2}", "1")  # loads the parser, which the timeout should not include
    print(json.dumps(True), file=responses, flush=True)
    for line in sys.stdin:
        expressions = json.loads(line)
        # This watchdog is a C thread, so it also ends a computation that never releases the GIL.
        faulthandler.dump_traceback_later(timeout_seconds, exit=True)
        result = can_evaluate(*expressions) if len(expressions) == 1 else is_equal(*expressions)
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(result), file=responses, flush=True)


if __name__ == "__main__":
    main()
