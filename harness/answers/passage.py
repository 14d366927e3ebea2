"""Select the passage of a reply that holds its final answer."""

import re

from harness.answers.markers import MAX_ANSWER_LENGTH, find_marked_answer
from harness.answers.prose import split_sentences

_QUESTION_HEADING = re.compile(r"^[#* ]{0,6}(?:Question|Q|Problem)\*{0,2}:", re.MULTILINE)

_MAX_OFFER_COUNT = 3
_MAX_OFFER_LENGTH = 200
_MIN_OFFER_LENGTH = 8  # longer than a final emoji or markup, which is not a sentence
_SENTENCE_SEPARATORS = (". ", "! ", "? ", "\n")
_OFFER = re.compile(
    r"""
    \W{0,6}
    (?: (?: (?:i\ )? hope\ \w+\ help\w*,\ (?:and\ )? | please\  | just\  )?
        (?: let\ me\ know | feel\ free | don['’]t\ hesitate )
      | (?:i\ )? hope\ \w+\ help [^,:]* $
      | (?: would\ you\ like | (?:do\ you\ )? (?:want|need) | (?:shall|should)\ i ) \b .* \?
      | (?: i\ can | (?:i['’](?:m|d\ be)\ )? happy\ to ) \ (?:also\ )?
        (?: (?:give|show|walk)\ you | provide | explain | help )
      | if\ you \b .* \b (?: let\ me\ know | feel\ free | just\ ask | i\ can | happy\ to )
    )
    """,
    re.VERBOSE | re.IGNORECASE,
)

_CORRECTION_WINDOW_LENGTH = 600
# Each correction contains one of these. Finding them is much faster than matching `_CORRECTION`.
_CORRECTION_KEYWORDS = ("wait", "actually", "sorry", "oops", "correction", "mistake", "wrong")
_ADMISSION = r"(?: i\ was\ wrong | i\ made\ a\ mistake | my\ mistake )"
_CORRECTION = re.compile(
    rf"""
    (?<= [.!,;…—\n] ) [ *_(]{{0,4}}
    (?: (?: (?: but | oh | hmm+ | no ) \W{{1,3}} )?
        (?: (?: wait | actually | sorry | oops | correction ) \W{{1,4}} (?: no \W{{1,4}} )? )++
      | (?= {_ADMISSION} )
    )
    (?: (?P<admission> {_ADMISSION} )
      | (?P<retraction>
          (?: that | this ) (?: \ is | ['’]s | \ was )
          \ (?: wrong | incorrect | not\ (?:quite\ )? (?:right|correct) | a\ mistake )
        )
    )?
    [\s.,:;!—–]*+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_RESTATEMENT = re.compile(
    r"""
    (?: it (?: \ is | ['’]s | \ (?:should|must)\ be ) | i\ meant? | make\ that )
    \ (?: actually\ )?
    (?! not | still | correct | right | wrong | fine | ok )
    (?P<answer> \$[^$]+\$ | \W?\d\S*\ [a-z]+ | \S+? )       # a formula, a quantity or one word
    (?: ,\ not\ [^\n.]+ )? [.!]?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_BARE_VALUE = re.compile(r"(?P<answer>\$[^$]+\$|\W{0,3}(?:\d\S*|[A-Z]))\W*")
_CONFIRMATION = re.compile(r"\b(?:still|stands|unchanged|remains|same)\b")
_NEGATIVE_ANSWER = re.compile(r"\b(?:no|not|false|incorrect|wrong)\b", re.IGNORECASE)
_WORD_CHARACTER = re.compile(r"\w")


def select_answer_passage(text: str) -> str:
    """Return `text` without invented questions, closing offers and a retracted answer."""
    return _apply_correction(_strip_closing_offers(_strip_continuation(text)))


def _strip_continuation(text: str) -> str:
    """Remove the further questions that a model generates after its marked answer.

    A base model continues a few-shot prompt with questions of its own, and answers them too.
    """
    if "Q" not in text and "Problem" not in text:
        return text
    heading = _QUESTION_HEADING.search(text)
    if heading is None:
        return text
    first_part = text[: heading.start()]
    answer = find_marked_answer(first_part)
    return first_part if answer and not answer.endswith(":") else text


def _strip_closing_offers(text: str) -> str:
    """Remove final sentences such as "Let me know if you want 2 more examples"."""
    for _ in range(_MAX_OFFER_COUNT):
        start = 1 + max(
            text.rfind(separator, -_MAX_OFFER_LENGTH, -_MIN_OFFER_LENGTH)
            for separator in _SENTENCE_SEPARATORS
        )
        if not start or not _OFFER.match(text, start) or find_marked_answer(text[start:]):
            break
        preceding_text = text[:start].rstrip()
        if not preceding_text or preceding_text.endswith(":"):
            break  # the sentence is the answer, as in "Translation:\nLet me know."
        text = preceding_text
    return text


def _apply_correction(text: str) -> str:
    """Replace an answer that the reply corrects, as in "The answer is 4. Wait, it is 6"."""
    tail = text[-_CORRECTION_WINDOW_LENGTH:].lower()
    if not any(keyword in tail for keyword in _CORRECTION_KEYWORDS):
        return text
    context = text[-MAX_ANSWER_LENGTH:]
    corrections = _CORRECTION.finditer(context, max(len(context) - _CORRECTION_WINDOW_LENGTH, 0))
    for correction in reversed(list(corrections)):
        remainder = context[correction.end() :].rstrip()
        if find_marked_answer(remainder) or _CONFIRMATION.search(remainder):
            break
        preceding_text = context[: correction.start()]
        old_answer = find_marked_answer(preceding_text) or preceding_text
        if not _is_about_answer(correction, old_answer):
            continue
        restatement = _RESTATEMENT.fullmatch(remainder)
        if correction["admission"] or correction["retraction"]:
            return f"Answer: {restatement['answer']}" if restatement else remainder
        if restatement := restatement or _BARE_VALUE.fullmatch(remainder):
            # A reader that finds no answer after the second marker uses the first.
            return f"Answer: {old_answer}\nAnswer: {restatement['answer']}"
    return text


def _is_about_answer(correction: re.Match[str], answer: str) -> bool:
    """Return whether `correction` is about `answer`, and not about a step or the question."""
    preceding_text = correction.string[: correction.start()]
    if correction["admission"]:
        is_quoted = sum(map(preceding_text.count, '"“”')) % 2 == 1
        return not is_quoted and correction.end() < len(correction.string)
    may_reject_question = correction["retraction"] and "wait" not in correction[0].lower()
    if may_reject_question and _NEGATIVE_ANSWER.search(answer):
        return False  # "No. Actually, that is wrong" rejects the question's claim
    sentences = split_sentences(preceding_text[max(preceding_text.rfind(answer), 0) :])
    return sum(bool(_WORD_CHARACTER.search(sentence)) for sentence in sentences) == 1
