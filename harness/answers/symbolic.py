"""The reader for `answer: math`."""

import re
from collections.abc import Mapping, Sequence
from importlib.util import find_spec

from harness.answers.markers import find_marked_answer
from harness.answers.math_notation import (
    convert_to_latex,
    expand_scientific_notation,
    normalize_latex,
    parse_rational,
    remove_text_commands,
    split_unit,
)
from harness.answers.math_process import compare_expressions
from harness.answers.number import NumberReader
from harness.answers.passage import select_answer_passage
from harness.answers.prose import get_last_line, is_refusal
from harness.answers.reader import Reader, get_accepted_golds
from harness.errors import import_extra
from harness.item import Item

_MAX_EXPRESSION_LENGTH = 500
_DELIMITED_FORMULA = re.compile(
    r"""
      \$++ ( [^$]{1,500} ) \$ (?!\d)      # not the two prices of "$5 and $7"
    | \\\( ( .{1,500}? ) \\\)
    | \\\[ ( .{1,500}? ) \\\]
    """,
    re.VERBOSE,
)
_SINGLE_VARIABLE = re.compile(r"\s*[a-zA-Z]\s*")
_FORMULA_CONJUNCTION = re.compile(r"[$)] (?:or|and) (?:\$|\\\()")
_PROSE_WORD = re.compile(r"(?<![\\a-z{])(?!sqrt|sin|cos|tan|log)[a-z]{3}", re.IGNORECASE)
_PROSE_SEPARATOR = re.compile(r"(?<!\S)(?:[A-Za-z'’]{2,}|I)[,.:]?(?!\S)|(?<=[.,:]) (?=[A-Za-z]{2})")
_EXPLANATION_START = re.compile(r"[,;]? \(?(?:because|since|which|as)\b|\. (?=[A-Z][a-z])")
_BOXED_ALTERNATIVES = re.compile(r"\\boxed\{([^{}]*)\}[ $]{0,4}or[ $]{1,4}\\boxed\{([^{}]*)\}\W*$")


class MathReader(Reader):
    """Reads a mathematical expression. Expressions that are equal merge into one vote."""

    def __init__(self) -> None:
        if find_spec("math_verify") is None:  # only the worker needs the slow import
            import_extra("math_verify", "math")

    def read(self, text: str, item: Item) -> str | None:
        text = select_answer_passage(text)
        if _has_alternative_answers(text):
            return None
        if marked_answer := find_marked_answer(text):
            expression = _extract_marked_expression(convert_to_latex(marked_answer))
        elif is_refusal(text):
            return None
        else:
            expression = _extract_unmarked_expression(convert_to_latex(get_last_line(text)))
        if expression is None:
            return NumberReader().read(text, item)
        expression = normalize_latex(expression)
        return expression if 0 < len(expression) <= _MAX_EXPRESSION_LENGTH else None

    def parse_gold(self, text: str, choices: Sequence[str] = ()) -> str:
        gold = normalize_latex(convert_to_latex(find_marked_answer(text) or text))
        if not 0 < len(gold) <= _MAX_EXPRESSION_LENGTH:
            raise ValueError(f"an expression has 1 to {_MAX_EXPRESSION_LENGTH} characters")
        return gold

    def score(self, vote: str, item: Item) -> float:
        return float(any(_is_equal(gold, vote) for gold in get_accepted_golds(item)))

    def merge(self, votes: list[str]) -> Mapping[str, str]:
        distinct_votes: list[str] = []
        representatives = {}
        for vote in votes:
            equivalents = (other for other in distinct_votes if _is_equivalent(other, vote))
            representatives[vote] = next(equivalents, vote)
            if representatives[vote] == vote:
                distinct_votes.append(vote)
        return representatives


def _extract_marked_expression(answer: str) -> str | None:
    if formulas := _find_formulas(answer):
        return formulas[0]
    return _EXPLANATION_START.split(answer, maxsplit=1)[0]


def _extract_unmarked_expression(line: str) -> str | None:
    """Return the last formula of `line`, or None if it is prose without one."""
    if formulas := _find_formulas(line):
        return formulas[-1]
    if not _PROSE_WORD.search(line):
        return line
    latex_parts = [part for part in _PROSE_SEPARATOR.split(line) if "\\" in part]
    return latex_parts[-1].strip(" ,") if latex_parts else None


def _find_formulas(text: str) -> list[str]:
    """Return the delimited formulas. "$x = 2$ or $x = 3$" is the single formula "2, 3"."""
    matches = _DELIMITED_FORMULA.findall(text.replace("\\$", ""))
    formulas = ["".join(groups) for groups in matches]
    formulas = [each for each in formulas if not _SINGLE_VARIABLE.fullmatch(each)] or formulas
    if len(formulas) > 1 and _FORMULA_CONJUNCTION.search(text):
        return [", ".join(formula.rpartition("=")[2] for formula in formulas)]
    return formulas


def _is_equivalent(first: str, second: str) -> bool:
    """Compare in both directions, because math-verify treats its two arguments differently."""
    return _is_equal(first, second) and _is_equal(second, first)


def _is_equal(gold: str, vote: str) -> bool:
    if gold.replace(" ", "") == vote.replace(" ", ""):
        return True
    gold_value, gold_unit = split_unit(expand_scientific_notation(gold))
    vote_value, vote_unit = split_unit(expand_scientific_notation(vote))
    if gold_unit and vote_unit and gold_unit != vote_unit:
        return False
    if "\\text" in gold + vote and _strip_formatting(gold) == _strip_formatting(vote):
        return True
    rationals = (parse_rational(gold_value), parse_rational(vote_value))
    if None not in rationals:  # the common case needs no worker
        return rationals[0] == rationals[1]
    if compare_expressions(gold_value, vote_value):
        return True
    # The m of "2 m" may also be a variable.
    return bool(gold_unit or vote_unit) and compare_expressions(gold, vote)


def _strip_formatting(expression: str) -> str:
    return remove_text_commands(expression).replace(" ", "").lower()


def _has_alternative_answers(text: str) -> bool:
    """Whether the reply ends with two different boxed answers that are joined by "or"."""
    match = _BOXED_ALTERNATIVES.search(get_last_line(text))
    return match is not None and match[1] != match[2]
