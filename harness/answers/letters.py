"""Find option letters in a sentence, as distinct from words, variables and units."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

from harness.answers.prose import get_prefix, get_separator

type LetterMention = re.Match[str]
type LetterGroup = list[LetterMention]

VERDICT_WORD = re.compile(
    r"\b(?:correct|right|best|answer|choose|pick|select|go with|fits|matches|closest)"
)

_LETTER = re.compile(
    r"""
      (?<![A-Za-z\d_\\}]) \( (?P<parenthesized> [A-Za-z] ) \)       # "(c)", but not "f(c)"
    | (?<![A-Za-zÀ-žΑ-ω\d'’.\\-]) (?P<bare> [A-Z] ) (?![A-Za-zÀ-ž\d'’-])
    """,
    re.VERBOSE,
)
_ARTICLE_OR_PRONOUN = re.compile(
    r"(?:A|I) (?!(?:is|or|and|because|since|as|are|fits|seems)\b)[a-z]"
)
_NON_OPTION_PREFIX = re.compile(
    r"""
    (?: \d \}? \$? (?: \\?\ | \\, | ~ )? (?: \\(?:text|mathrm)\{\ ? )?      # a unit: "47 J"
      | (?: [°º] | \\circ\}? | degrees ) \ ?
      | (?: [+×·÷^=~⊃] | [^\s*A-Z]/ | \ [*/] (?=\ ) | \w\* | \\times | \\cdot ) \ ? [({]?
      | \w [(\[_] \{?                                                       # "f(A)", "v_A"
      | \b (?i: vitamin | point | matrix | vector | type | figure | hepatitis ) \ \$?
    ) \Z
    """,
    re.VERBOSE,
)
_NON_OPTION_SUFFIX = re.compile(
    r"""
      \ ? [+×·÷^=⊃≈] | \ [*/<>]\ (?![A-Z]\b) | \*\w | /(?![A-Z]\b)\w | \ ?\\(?:times|cdot)
    | _[\w{] | \(\w
    """,
    re.VERBOSE,
)
_REJECTION_PREFIX = re.compile(
    r"""
    (?: because\ of | not | n't | unlike | than | nor | neither | except | over | instead\ of
      | eliminat\w+ | rules?\ out )
    \ (?: (?:option|choice)\ )? \W{0,2} \Z
    """,
    re.VERBOSE | re.IGNORECASE,
)
_REJECTION_SUFFIX = re.compile(
    r"""
    [*)]{0,3} \ (?: and\ \(?[A-Z]\)?\ (?=are) )?
    (?: (?:is|are)\ (?:also\ |both\ |all\ )?
        (?: wrong | incorrect | a\ distractor | not\ (?:correct|right|the\ answer) )
      | (?:does\ not|doesn't)\ (?:fit|work|match)
    )
    """,
    re.VERBOSE,
)
_MARKUP = re.compile(r"[*$()\[\]{}\"'`]|\\[a-z]*|\b(?:[Oo]ption|[Cc]hoice)s?\b")
_LIST_SEPARATOR = re.compile(r"[,;、，]? ?(?:and|&|和|as well as)?(?: also)?")
_ALTERNATIVE_SEPARATOR = re.compile(r",? ?(?:or|/|and/or)(?: maybe| possibly| perhaps)?")
# In "B, A being too warm", the second letter starts a clause and does not extend a list.
_CLAUSE_SUFFIX = re.compile(r"[*)]{0,3} (?:is|was|being|has|would|does|can)\b")
_BARE_LETTER_LIST = re.compile(r"[A-Za-z](?:(?: ?[,;&+、] ?(?:and )?| and | )[A-Za-z])+")
_OPTION_TEXT_SEPARATOR = re.compile(r'\*{0,2}(?:[.,:)]| [-–—])?\*{0,2} [*("]{0,3}')
_LETTER_BEFORE_TEXT = re.compile(r"\) [A-Z]|[A-Z] \(")  # "(D) A", "D (A)"
_SINGLE_LETTER = re.compile(r"\b[A-Za-z]\b")


def format_letters(letters: Iterable[str]) -> str:
    """Return the canonical vote for a set of letters, such as "A,C"."""
    return ",".join(sorted(set(letters)))


def get_letter(mention: LetterMention) -> str:
    return (mention["parenthesized"] or mention["bare"]).upper()


def parse_letter_list(text: str, options: Mapping[str, str]) -> str | None:
    """Return the vote if all of `text` is a list of option letters: "A, C" or "AC"."""
    if _LETTER_BEFORE_TEXT.search(text):
        return None
    text = " ".join(_MARKUP.sub("", text).split()).rstrip(".")
    if _BARE_LETTER_LIST.fullmatch(text):
        letters = [letter.upper() for letter in _SINGLE_LETTER.findall(text)]
    elif text.isupper():
        letters = list(text)
    else:
        return None
    is_valid = len(set(letters)) == len(letters) and options.keys() >= set(letters)
    return format_letters(letters) if is_valid else None


def _find_letter_mentions(text: str, options: Mapping[str, str]) -> list[LetterMention]:
    """Return the mentions of the letters of `options` that `text` does not reject."""
    mentions = []
    option_end = 0
    for mention in _LETTER.finditer(text):
        # Letters inside an option's own text, as in "(D) A and B", are not mentions.
        if mention.start() < option_end or get_letter(mention) not in options:
            continue
        if _has_other_meaning(mention):
            continue
        option_end = find_option_end(mention, options)
        if not _is_rejected(mention):
            mentions.append(mention)
    return mentions


def find_option_end(mention: LetterMention, options: Mapping[str, str]) -> int:
    """Return the index after the option's text if it follows `mention`, or else after `mention`."""
    option_text = options[get_letter(mention)].rstrip(".").lower()
    separator = _OPTION_TEXT_SEPARATOR.match(mention.string, mention.end())
    if not option_text or separator is None:
        return mention.end()
    end = separator.end() + len(option_text)
    is_whole_word = not mention.string[end : end + 1].isalnum()
    is_quoted = is_whole_word and mention.string[separator.end() : end].lower() == option_text
    return end if is_quoted else mention.end()


def mask_other_meanings(text: str) -> str:
    """Replace each upper-case letter that is a word, a variable or a unit with "?"."""
    return _LETTER.sub(lambda mention: "?" if _has_other_meaning(mention) else mention[0], text)


def find_letter_groups(text: str, options: Mapping[str, str]) -> list[LetterGroup]:
    """Group the mentions that form one list ("A, B and C") or set of alternatives ("A or B")."""
    groups: list[LetterGroup] = []
    for mention in _find_letter_mentions(text, options):
        if groups and _is_group_continuation(groups[-1][-1], mention, options):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    return groups


def format_group(group: LetterGroup, options: Mapping[str, str]) -> str | None:
    """Return the vote for a list of letters, or None for a set of alternatives."""
    for previous, mention in pairwise(group):
        if _ALTERNATIVE_SEPARATOR.fullmatch(_normalize_separator(previous, mention, options)):
            return None
    return format_letters(map(get_letter, group))


def _has_other_meaning(mention: LetterMention) -> bool:
    if mention["parenthesized"]:
        return False
    prefix = get_prefix(mention)
    if prefix.lower().endswith(("option ", "choice ")):
        return False
    return bool(
        _ARTICLE_OR_PRONOUN.match(mention.string, mention.start())
        or _NON_OPTION_PREFIX.search(prefix)
        or _NON_OPTION_SUFFIX.match(mention.string, mention.end())
    )


def _is_rejected(mention: LetterMention) -> bool:
    if _REJECTION_PREFIX.search(get_prefix(mention)):
        return True
    return bool(_REJECTION_SUFFIX.match(mention.string, mention.end()))


def _is_group_continuation(
    previous: LetterMention, mention: LetterMention, options: Mapping[str, str]
) -> bool:
    separator = _normalize_separator(previous, mention, options)
    if _ALTERNATIVE_SEPARATOR.fullmatch(separator):
        return True
    if _CLAUSE_SUFFIX.match(mention.string, mention.end()):
        return False
    if not separator:  # "(A) (C)" is a list, but "(D) A" is a letter and the start of its text
        return previous.lastgroup == mention.lastgroup and "(" not in get_separator(
            previous, mention
        )
    return bool(_LIST_SEPARATOR.fullmatch(separator))


def _normalize_separator(
    previous: LetterMention, mention: LetterMention, options: Mapping[str, str]
) -> str:
    """Return the text between two letters, without markup and the first option's text."""
    separator = mention.string[find_option_end(previous, options) : mention.start()]
    return " ".join(_MARKUP.sub("", separator).split())
