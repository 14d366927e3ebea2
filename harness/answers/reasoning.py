"""Remove inline reasoning, such as a `<think>` block, from a reply."""

import re

_TAG = re.compile(r"</?(?:think|thinking|THINK)>|\[/?THINK\]")
_CONTEXT_LENGTH = 200
_CODE_FENCE = "```"
_QUOTE_PAIRS = frozenset({"``", '""', "''", "“”", "‘’", "()"})

_MENTION_SUFFIX = re.compile(
    r"""
      [*]{0,2} [\ -] (?: tag | token | block | marker | element | section | delimiter ) s? \b
    | [.,;:?!)] (?: \s | $ )                               # the tag ends a clause
    | \ ? (?: and | or | / | \.\.\. | … ) \ ? [<\[] /      # "<think> and </think>"
    """,
    re.VERBOSE,
)
# Reasoning does not end in an article, a preposition or a conjunction.
_CLOSING_MENTION_PREFIX = re.compile(
    r"""
    (?: \b (?: the | a | an | and | or | with | by | of | in | is | like | as | after | before
             | until | uses? | emits? | writes? | prints? | outputs? ) \ [*]{0,2}
      | [>\]] \ ? (?: / | \.\.\. | … ) \ ?
    ) \Z
    """,
    re.VERBOSE,
)
_MID_SENTENCE_PREFIX = re.compile(r"(?:[^\W\d]|[,:]) \*{0,2}\Z")


def strip_reasoning(text: str) -> str:
    """Return `text` without its reasoning blocks.

    A closing tag with no opening tag ends a block that the chat template opened. A block that is
    never closed extends to the end of `text`. A tag that the reply only mentions, in a sentence
    or in code, is kept.
    """
    if "<" not in text and "[" not in text:  # much faster than searching for `_TAG`
        return text
    tags = list(_TAG.finditer(text))
    if not tags:
        return text
    last_closing_index = max((tag.start() for tag in tags if _is_closing(tag)), default=-1)
    last_fence_index = text.rfind(_CODE_FENCE)
    kept_parts: list[str] = []
    in_reasoning = False
    fence_count = 0
    part_start = 0
    scanned_index = 0
    for tag in tags:
        if in_reasoning:
            if _is_closing(tag) and not _is_quoted(tag):
                in_reasoning = False
                part_start = scanned_index = tag.end()
            continue
        fence_count += text.count(_CODE_FENCE, scanned_index, tag.start())
        scanned_index = tag.end()
        in_code_block = fence_count % 2 == 1 and tag.start() < last_fence_index
        if in_code_block or _is_mention(tag, is_closed_later=tag.start() < last_closing_index):
            continue
        if _is_closing(tag):
            kept_parts.clear()
            fence_count = 0
            part_start = tag.end()
        else:
            kept_parts.append(text[part_start : tag.start()])
            in_reasoning = True
    if not in_reasoning:
        kept_parts.append(text[part_start:])
    return "".join(part for part in kept_parts[:-1] if part.strip()) + kept_parts[-1]


def _is_closing(tag: re.Match[str]) -> bool:
    return tag[0][1] == "/"


def _is_quoted(tag: re.Match[str]) -> bool:
    previous_character = tag.string[max(tag.start() - 1, 0) : tag.start()]
    next_character = tag.string[tag.end() : tag.end() + 1]
    return previous_character + next_character in _QUOTE_PAIRS


def _is_mention(tag: re.Match[str], is_closed_later: bool) -> bool:
    """Return whether `tag` is part of the reply's own text, and not a delimiter."""
    text = tag.string
    prefix = text[max(tag.start() - _CONTEXT_LENGTH, 0) : tag.start()].rpartition("\n")[2]
    suffix = text[tag.end() : tag.end() + _CONTEXT_LENGTH].partition("\n")[0]
    in_code_span = prefix.count("`") % 2 == 1 and "`" in suffix
    if in_code_span or _is_quoted(tag):
        return True
    if _is_closing(tag):
        return bool(_MENTION_SUFFIX.match(suffix) or _CLOSING_MENTION_PREFIX.search(prefix))
    if is_closed_later and not prefix.strip():
        return False
    if _MENTION_SUFFIX.match(suffix):
        return True
    return not is_closed_later and bool(_MID_SENTENCE_PREFIX.search(prefix))
