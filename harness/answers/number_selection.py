"""Select the numeral that is the answer, among those of a line or a sentence."""

import re
from functools import lru_cache

from harness.answers.numerals import NUMBER_WORDS, Numeral, find_numerals, parse_numeral
from harness.answers.prose import SEARCH_WINDOW_LENGTH, get_prefix, get_separator

_CLAUSE_END = re.compile(r"[.!?。](?:\s|$)|[,;] |\b(?:because|since|as|where|if|which)\b")
_SENTENCE_END = re.compile(r"[.!?]\s|[。\n]")
# A qualifier is a number that states a condition of the answer: "in 3 days", "for 5 people".
_QUALIFIER_PREFIX = re.compile(
    r"""
    \b (?: after | in | for | over | per | with | on | each | every | within | all | the | by | not
         | between (?: \ \S+\ and )?
       ) \ $
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PERCENTAGE_OF = re.compile(r"^(%? of [\d.,]+) is ")  # in "20% of 210 is 42", "is" means "="
_DIGIT = re.compile(r"\d")
_EQUALS_PREFIX = re.compile(r"=[\s*]*$")
_COPULA_PREFIX = re.compile(r"(?:\b(?:is|are|was|were|be|equals|gives|get)|:) $")
_OPERATOR_PREFIX = re.compile(
    r"""
    (?: [+×÷/] | (?<!\*)\* | [\d\ ][-x] | \d\ (?:plus|minus|times) ) \ ? \(? $
    """,
    re.VERBOSE,
)
_OPERATOR_SUFFIX = re.compile(
    r"""
    %? \)? \ ? (?: [+×÷=] | \*(?!\*) | (?: [-x/] | plus | minus | times ) \ ? \(? \.? \d )
    """,
    re.VERBOSE,
)
_PURPOSE_SEPARATOR = re.compile(
    r"""
    (?: \ [a-z]+ ){1,3} \ to
    \ (?! (?: get | give | make | total | find | obtain | reach | yield | equal     # a result
            | about | around | only | just | exactly | a | an | the                 # no verb
          ) \b )
    [a-z]+ \ (?: (?:the|all|all\ the|his|her|their) \ )?
    """,
    re.VERBOSE,
)
_REASON_START = re.compile(r"\b(?:because|since)\b")
_REASON_END = re.compile(r"[,;] |\b(?:so|therefore|thus)\b")
_CONDITION_CLAUSE = re.compile(r"\b(?:if|when|since|because|as|that|which|until|where)\b[^,]*$")
_NEW_CLAUSE = re.compile(
    r"[,;:→]|\b(?:so|then|thus|therefore|hence|and|but|or|which|is|are|leav\w+|round\w+)\b"
)
_MAX_CLAUSE_LENGTH = 80
_WORD = re.compile(r"[a-z]+")


def is_bold(numeral: Numeral) -> bool:
    """Return whether `numeral` is inside Markdown bold."""
    is_open = numeral.string.count("**", 0, numeral.start()) % 2 == 1
    return is_open and numeral.string.find("**", numeral.end()) >= 0


def is_operand(match: re.Match[str]) -> bool:
    """Return whether an arithmetic operator is adjacent to `match`."""
    if _OPERATOR_SUFFIX.match(match.string, match.end()):
        return True
    return bool(_OPERATOR_PREFIX.search(get_prefix(match)))


def select_marked_numeral(numerals: list[Numeral]) -> Numeral:
    """Return the first numeral that is not a qualifier, or the result of its calculation."""
    candidates = [numeral for numeral in numerals if is_bold(numeral)]
    candidates = candidates or [numeral for numeral in numerals if not _is_qualifier(numeral)]
    selected = (candidates or numerals)[0]
    for numeral in numerals[numerals.index(selected) + 1 :]:
        separator = _PERCENTAGE_OF.sub(r"\1 = ", get_separator(selected, numeral))
        calculation, equals_sign, remainder = separator.rpartition("=")
        if _CLAUSE_END.search(calculation):
            break
        is_in_parentheses = calculation.count("(") > calculation.count(")")
        if equals_sign and not is_in_parentheses and not _DIGIT.search(remainder):
            selected = numeral
    return selected


def select_unmarked_numeral(numerals: list[Numeral], question: str) -> Numeral:
    """Return the last numeral of the last sentence that does not only restate `question`.

    In "12 trips to move 240 bricks" that is 12, if `question` contains 240.
    """
    sentence_numerals = _filter_main_clause(_filter_last_sentence(numerals), question)
    if len(sentence_numerals) == 1:
        return sentence_numerals[0]
    result = next(filter(_is_equation_result, reversed(sentence_numerals)), None)
    for numeral in reversed(sentence_numerals):
        if numeral is result:
            return numeral
        if is_operand(numeral) or (result and _is_result_qualifier(numeral, result)):
            continue
        if _is_predicate(numeral) or parse_numeral(numeral) not in _find_given_values(question):
            return numeral
    # The answer equals a number of the question, so only the wording distinguishes it.
    for numeral in sentence_numerals:
        if not _is_qualifier(numeral) and not is_operand(numeral):
            return numeral
    return sentence_numerals[-1]


def _filter_last_sentence(numerals: list[Numeral]) -> list[Numeral]:
    for index in range(len(numerals) - 1, 0, -1):
        if _SENTENCE_END.search(get_separator(numerals[index - 1], numerals[index])):
            return numerals[index:]
    return numerals


def _filter_main_clause(numerals: list[Numeral], question: str) -> list[Numeral]:
    """Drop a final reason ("4 days because 10 - 6 = 4") or purpose ("4 days to read 80 pages")."""
    for index in range(len(numerals) - 1, 0, -1):
        previous = numerals[index - 1]
        separator = get_separator(previous, numerals[index])
        if reason := _REASON_START.search(separator):
            reason_start = previous.end() + reason.start()
            is_final = not _REASON_END.search(previous.string, reason_start, numerals[-1].start())
            return numerals[:index] if is_final else numerals
        is_final_purpose = index == len(numerals) - 1 and _PURPOSE_SEPARATOR.fullmatch(separator)
        if is_final_purpose and parse_numeral(previous) not in _find_given_values(question):
            return numerals[:index]
    return numerals


def _is_qualifier(numeral: Numeral) -> bool:
    return bool(_QUALIFIER_PREFIX.search(get_prefix(numeral)))


def _is_result_qualifier(numeral: Numeral, result: Numeral) -> bool:
    """Return whether `numeral` is a detail of the earlier `result`: "= 3 hours to make 60"."""
    return _is_qualifier(numeral) or not _NEW_CLAUSE.search(get_separator(result, numeral))


def _is_equation_result(numeral: Numeral) -> bool:
    return bool(_EQUALS_PREFIX.search(get_prefix(numeral))) and not is_operand(numeral)


def _is_predicate(numeral: Numeral) -> bool:
    """Return whether `numeral` is asserted in a main clause, as in "the total is 12"."""
    if not _COPULA_PREFIX.search(get_prefix(numeral)):
        return False
    return not _CONDITION_CLAUSE.search(get_prefix(numeral, _MAX_CLAUSE_LENGTH))


@lru_cache(maxsize=256)
def _find_given_values(question: str) -> frozenset[str | None]:
    """Return the canonical values that `question` contains, as numerals or as words."""
    question = question[-SEARCH_WINDOW_LENGTH:]
    values = {parse_numeral(numeral) for numeral in find_numerals(question)}
    words = set(_WORD.findall(question.lower()))
    values.update(str(value) for value, word in enumerate(NUMBER_WORDS) if word in words)
    return frozenset(values)
