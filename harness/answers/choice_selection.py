"""Find the options that a reply selects when it has no answer marker."""

import re
from collections.abc import Mapping

from harness.answers.letters import (
    VERDICT_WORD,
    LetterGroup,
    LetterMention,
    find_letter_groups,
    find_option_end,
    format_group,
    format_letters,
    get_letter,
)
from harness.answers.option_texts import (
    find_asserted_option,
    find_concluded_option,
    match_option_text,
)
from harness.answers.prose import (
    CONCLUSION_WORD,
    SEARCH_WINDOW_LENGTH,
    get_first_sentence,
    get_last_sentence,
    get_prefix,
    list_sentence_variants,
    normalize_text,
    split_sentences,
)

OPTION_LINE = re.compile(
    r"""
    [^\w\n]{0,5} (?: (?:Option|Choice)\  )? (?P<letter> [A-Z] )
    (?: \*{0,2} (?: [.):] | \ [-–—] ) (?![A-Za-z]\.) (?P<text> .* ) | \W* $ )
    """,
    re.VERBOSE,
)

_PREFIX_LENGTH = 50
_SELECTION_PREFIX = re.compile(
    r"""
    (?: \b (?: is | are | be | it['’]s | choose | pick | select | say | think
             | believe | guess | prefer | suggest | recommend | towards? | (?:opt|vote)\ for
             | leaves (?:\ us\ with)? | left\ with
             | go(?:ing)?\ (?:with|for) | corresponds\ to | matches | points?\ to
             | so | therefore | thus | hence | definitely | probably | clearly )
        ,? (?: \ (?:\w+ly|therefore|thus) )? :?
      | \w \** :
      | [→⇒?]
    )
    \ [*\ ]{0,3} (?: (?:option|choice|letter)s?\ )? [*$\["']{0,3} \Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_EXCLUSIVE_PREFIX = re.compile(
    r"""
    (?: (?<!not\ ) \b [Oo]nly \ (?: option\ )?      # "only B is transparent"
      | \b is \ \*\* [^*]+ \                        # "it is **glass (B)**"
    ) \Z
    """,
    re.VERBOSE,
)
_SELECTION_SUFFIX = re.compile(
    r"""
    [*$\]"']{0,3}
    (?: [.,;:!)] | \ ?$ | \ [-–—(] | \ (?:because|since|as|which|here|over|rather|instead)\b )
    """,
    re.VERBOSE,
)
_APPROVAL_SUFFIX = re.compile(
    r"""
    [*)]{0,3} \ (?: \( [^()]{1,80} \) \ )?
    (?: (?: is | are | seems | looks | (?:would|must)\ be ) \ (?: \w+ly\ | both\ )?
        (?: the\ | my\ )? (?: most\ | only\ )?
        (?: correct | right | best | true | answer | closest | accurate | appropriate | one\b )
      | fits | works | matches | best\b
    )
    """,
    re.VERBOSE,
)
_HYPOTHESIS = re.compile(
    r"""
      \b (?: whether | suppose | assume ) \b
    | \b if \ (?: (?:it|the\ answer)\ is\ )? (?: option\ )? \(? (?-i:[A-Z]) \b
    | \? \W{0,4} $
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CORRECTION_WORD = re.compile(r"\b(?:actually|wait|instead|reflection)\b", re.IGNORECASE)
_OPENING_REFERENCE = re.compile(
    r"""
    \W{0,4}? (?: (?:Option|Choice)\ \(?[A-Z]\b | \([A-Z]\) | \*\*[A-Z]\*\*
               | [A-Z] (?: , | \ \( | \ (?:because|since)\b ) )
    """,
    re.VERBOSE,
)
_PART_TEXT = re.compile(r" [A-Z$\d]")
_OPTION_NOUN_PREFIX = re.compile(r"\b(?:option|choice)s? \W{0,2}\Z", re.IGNORECASE)


def read_unmarked_choice(text: str, options: Mapping[str, str], question: str) -> str | None:
    """Return the vote of a reply without a marker, or None if it selects no option.

    Reasoning mentions every option, so a letter counts only where the reply selects it. In order
    of precedence, that is a conclusion, an option on its own line, an opening statement, and any
    later statement.
    """
    text = text.strip()
    first_sentence = get_first_sentence(text)
    last_sentence = get_last_sentence(text)
    final_group = _find_selection(last_sentence, options)
    if final_group and _is_conclusion(last_sentence):
        return format_group(final_group, options)
    if vote := _read_option_lines(text, options):
        return vote
    has_opening_selection = _find_selection(first_sentence, options) is not None
    if final_group and final_group[0]["parenthesized"] and not has_opening_selection:
        return format_group(final_group, options)
    sentences = split_sentences(text[-SEARCH_WINDOW_LENGTH:])
    conclusions = filter(_is_conclusion, reversed(sentences))
    for sentence in dict.fromkeys((*conclusions, first_sentence, *reversed(sentences))):
        if group := _find_selection(sentence, options):
            return format_group(group, options)
    if _is_option_review(sentences):
        return None
    group = _find_reference(last_sentence, options)
    if not group and _OPENING_REFERENCE.match(first_sentence):
        group = next(iter(find_letter_groups(first_sentence, options)), None)
    if group:
        return format_group(group, options)
    return _read_option_text(first_sentence, last_sentence, options, question)


def _is_conclusion(sentence: str) -> bool:
    patterns = (CONCLUSION_WORD, VERDICT_WORD, _CORRECTION_WORD)
    return any(pattern.search(sentence) for pattern in patterns)


def _is_option_review(sentences: list[str]) -> bool:
    """Return whether the reply ends while it describes one option after another."""
    has_option_subject = [
        bool(_OPENING_REFERENCE.match(sentence) or OPTION_LINE.match(sentence))
        for sentence in sentences
    ]
    return sum(has_option_subject) > 1 and has_option_subject[-1]


def _read_option_lines(text: str, options: Mapping[str, str]) -> str | None:
    """Read lines such as "A. copper", unless they review the options one by one."""
    lines = [line.strip() for line in text[:SEARCH_WINDOW_LENGTH].split("\n") if line.strip()]
    matches = (OPTION_LINE.match(line) for line in lines)
    option_lines = [match for match in matches if match and match["letter"] in options]
    if not option_lines:
        return None
    first_line = option_lines[0]
    line_index = lines.index(first_line.string)
    is_opening = line_index == 0
    is_introduced = not is_opening and lines[line_index - 1].rstrip("*").endswith(("is:", "are:"))
    is_quoted = [is_option_quotation(line, options) for line in option_lines]
    if len(option_lines) == 1:
        return first_line["letter"] if is_opening or is_introduced or is_quoted[0] else None
    bold_lines = [line for line in option_lines if "**" in line.string]
    if len(bold_lines) == 1:
        return bold_lines[0]["letter"]
    letters = [line["letter"] for line in option_lines]
    if all(is_quoted) and len(set(letters)) < len(options) and (is_opening or is_introduced):
        return format_letters(letters)
    is_followed_by_review = is_quoted[0] and not any(is_quoted[1:])
    return letters[0] if is_followed_by_review and (is_opening or is_introduced) else None


def is_option_quotation(line: re.Match[str], options: Mapping[str, str]) -> bool:
    """Return whether `line` has nothing but a letter and, optionally, that option's text."""
    if line["letter"] not in options:
        return False
    line_text = normalize_text(line["text"] or "")
    return line_text in ("", normalize_text(options[line["letter"]]))


def _find_selection(sentence: str, options: Mapping[str, str]) -> LetterGroup | None:
    """Return the last letters that `sentence` selects, as in "it is B" or "B is correct"."""
    if _HYPOTHESIS.search(sentence):
        return None
    for passage in list_sentence_variants(sentence):
        for group in reversed(find_letter_groups(passage, options)):
            if _is_selected(group, options):
                return group
    return None


def _is_selected(group: LetterGroup, options: Mapping[str, str]) -> bool:
    last_mention = group[-1]
    suffix = last_mention.string[last_mention.end() :]
    if _APPROVAL_SUFFIX.match(suffix):
        return True
    prefix = get_prefix(group[0], _PREFIX_LENGTH)
    if _EXCLUSIVE_PREFIX.search(prefix):
        return True
    if not _SELECTION_PREFIX.search(prefix):
        return False
    return bool(_SELECTION_SUFFIX.match(suffix)) or _is_before_option_text(last_mention, options)


def _is_before_option_text(mention: LetterMention, options: Mapping[str, str]) -> bool:
    if not options[get_letter(mention)]:
        return bool(mention["parenthesized"])
    return find_option_end(mention, options) > mention.end()


def _find_reference(sentence: str, options: Mapping[str, str]) -> LetterGroup | None:
    """Return the last letters that are written as options: "(B)", "**B**" or "option B"."""
    for passage in list_sentence_variants(sentence):
        for group in reversed(find_letter_groups(passage, options)):
            if _is_option_reference(group[0]):
                return group
    return None


def _is_option_reference(mention: LetterMention) -> bool:
    if mention["parenthesized"]:
        # "(b) The pH is 4" labels a part of the question.
        suffix = mention.string[mention.end() :]
        return mention["parenthesized"].isupper() or not _PART_TEXT.match(suffix)
    prefix = get_prefix(mention)
    return prefix.endswith("**") or bool(_OPTION_NOUN_PREFIX.search(prefix))


def _read_option_text(
    first_sentence: str, last_sentence: str, options: Mapping[str, str], question: str
) -> str | None:
    if not any(options.values()):
        return None
    concluded_letter = find_concluded_option(last_sentence, options, question)
    if concluded_letter and _is_conclusion(last_sentence):
        return concluded_letter
    return (
        match_option_text(first_sentence, options)
        or find_asserted_option(first_sentence, options)
        or concluded_letter
    )
