"""One checker for each of IFEval's 25 instructions. The parameters have the data's names."""

import json
import re
from collections.abc import Callable

from .text import (
    LANGUAGE_CODES,
    count_capital_words,
    count_sentences,
    count_words,
    detect_language,
)

_ENGLISH = "en"
_PARAGRAPH_DIVIDER = "***"
_RESPONSE_DIVIDER = "******"
_CONSTRAINED_RESPONSES = ("My answer is yes.", "My answer is no.", "My answer is maybe.")
_BULLET = re.compile(r"^[^\S\n]*(?:\*[^*]|-)", re.MULTILINE)
_HIGHLIGHTS = (re.compile(r"\*([^\n*]*)\*"), re.compile(r"\*\*([^\n*]*)\*\*"))
_PLACEHOLDER = re.compile(r"\[[^\[\]\n]*\]")
_FIRST_WORD = re.compile(r"""\s*['"]*([^\s.,?!'"]*)""")
_CODE_FENCE = re.compile(r"\A```(?:json)?|```\Z", re.IGNORECASE)


def _compare_count(count: int, relation: str, threshold: int) -> bool:
    if relation not in ("less than", "at least"):
        raise ValueError(f"the relation must be 'less than' or 'at least', not {relation!r}")
    return count < threshold if relation == "less than" else count >= threshold


def _split_sections(text: str, divider: str) -> list[str]:
    """Return the texts between dividers, or none if two dividers have nothing between them."""
    sections = [section.strip() for section in text.split(divider)]
    return list(filter(None, sections)) if all(sections[1:-1]) else []


def _has_keywords(text: str, keywords: list[str]) -> bool:
    return all(keyword.lower() in text.lower() for keyword in keywords)


def _has_keyword_count(text: str, keyword: str, relation: str, frequency: int) -> bool:
    return _compare_count(text.lower().count(keyword.strip().lower()), relation, frequency)


def _has_no_forbidden_word(text: str, forbidden_words: list[str]) -> bool:
    patterns = (rf"\b{re.escape(word)}\b" for word in forbidden_words)
    return not any(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)


def _has_letter_count(text: str, letter: str, let_relation: str, let_frequency: int) -> bool:
    return _has_keyword_count(text, letter, let_relation, let_frequency)


def _is_in_language(text: str, language: str) -> bool:
    if language not in LANGUAGE_CODES:
        raise ValueError(f"the language {language!r} is not one of {', '.join(LANGUAGE_CODES)}")
    return detect_language(text) == language


def _has_sentence_count(text: str, relation: str, num_sentences: int) -> bool:
    return _compare_count(count_sentences(text), relation, num_sentences)


def _has_word_count(text: str, relation: str, num_words: int) -> bool:
    return _compare_count(count_words(text), relation, num_words)


def _has_paragraph_count(text: str, num_paragraphs: int) -> bool:
    return len(_split_sections(text, _PARAGRAPH_DIVIDER)) == num_paragraphs


def _has_first_word(text: str, num_paragraphs: int, nth_paragraph: int, first_word: str) -> bool:
    paragraphs = [paragraph for paragraph in text.split("\n\n") if paragraph.strip()]
    if len(paragraphs) != num_paragraphs or nth_paragraph > num_paragraphs:
        return False
    match = _FIRST_WORD.match(paragraphs[nth_paragraph - 1])
    return match is not None and match[1].lower() == first_word.lower()


def _has_placeholders(text: str, num_placeholders: int) -> bool:
    return len(_PLACEHOLDER.findall(text)) >= num_placeholders


def _has_postscript(text: str, postscript_marker: str) -> bool:
    pattern = re.sub(r"\\\.(?=.)", r"\\.\\s?", re.escape(postscript_marker.strip()))
    return re.search(pattern, text, re.IGNORECASE) is not None


def _has_bullet_count(text: str, num_bullets: int) -> bool:
    return len(_BULLET.findall(text)) == num_bullets


def _has_constrained_response(text: str) -> bool:
    return any(response in text for response in _CONSTRAINED_RESPONSES)


def _has_highlights(text: str, num_highlights: int) -> bool:
    highlights = (each for pattern in _HIGHLIGHTS for each in pattern.findall(text))
    return sum(bool(highlight.strip()) for highlight in highlights) >= num_highlights


def _has_sections(text: str, section_spliter: str, num_sections: int) -> bool:
    return len(re.findall(rf"{re.escape(section_spliter.strip())}\s?\d+", text)) >= num_sections


def _is_json(text: str) -> bool:
    try:
        json.loads(_CODE_FENCE.sub("", text.strip()))
    except ValueError, RecursionError:
        return False
    return True


def _has_title(text: str) -> bool:
    titles = (line.partition("<<")[2].rpartition(">>")[0] for line in text.split("\n"))
    return any(title.strip("<> \t") for title in titles)


def _has_two_responses(text: str) -> bool:
    responses = _split_sections(text, _RESPONSE_DIVIDER)
    return len(responses) == 2 and responses[0] != responses[1]


def _has_prompt_prefix(text: str, prompt_to_repeat: str) -> bool:
    return text.strip().lower().startswith(prompt_to_repeat.strip().lower())


def _has_end_phrase(text: str, end_phrase: str) -> bool:
    return text.strip().strip('"').lower().endswith(end_phrase.strip().lower())


def _is_quoted(text: str) -> bool:
    text = text.strip()
    return len(text) > 1 and text.startswith('"') and text.endswith('"')


def _has_capital_word_count(text: str, capital_relation: str, capital_frequency: int) -> bool:
    return _compare_count(count_capital_words(text), capital_relation, capital_frequency)


def _is_uppercase_english(text: str) -> bool:
    return _is_in_language(text, _ENGLISH) and text.isupper()


def _is_lowercase_english(text: str) -> bool:
    return _is_in_language(text, _ENGLISH) and text.islower()


def _has_no_comma(text: str) -> bool:
    return "," not in text


CHECKERS: dict[str, Callable[..., bool]] = {
    "change_case:capital_word_frequency": _has_capital_word_count,
    "change_case:english_capital": _is_uppercase_english,
    "change_case:english_lowercase": _is_lowercase_english,
    "combination:repeat_prompt": _has_prompt_prefix,
    "combination:two_responses": _has_two_responses,
    "detectable_content:number_placeholders": _has_placeholders,
    "detectable_content:postscript": _has_postscript,
    "detectable_format:constrained_response": _has_constrained_response,
    "detectable_format:json_format": _is_json,
    "detectable_format:multiple_sections": _has_sections,
    "detectable_format:number_bullet_lists": _has_bullet_count,
    "detectable_format:number_highlighted_sections": _has_highlights,
    "detectable_format:title": _has_title,
    "keywords:existence": _has_keywords,
    "keywords:forbidden_words": _has_no_forbidden_word,
    "keywords:frequency": _has_keyword_count,
    "keywords:letter_frequency": _has_letter_count,
    "language:response_language": _is_in_language,
    "length_constraints:nth_paragraph_first_word": _has_first_word,
    "length_constraints:number_paragraphs": _has_paragraph_count,
    "length_constraints:number_sentences": _has_sentence_count,
    "length_constraints:number_words": _has_word_count,
    "punctuation:no_comma": _has_no_comma,
    "startend:end_checker": _has_end_phrase,
    "startend:quotation": _is_quoted,
}
