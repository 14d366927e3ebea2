"""The simulator's skills. A skill generates replies to one prompt from a random generator."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from harness import LinearCongruentialGenerator

type Skill = Callable[[LinearCongruentialGenerator], str]


class _Tier(NamedTuple):
    start: int  # cubic metres
    end: int | None
    price: int
    wrong_price: int


_TOKEN_LENGTH = 5  # characters

_TARIFF = "ilk 10 m3 birim 3 , sonraki 15 m3 birim 5 , sonraki 15 m3 birim 8 , 40 ustu birim 12"
_TIERS = (_Tier(0, 10, 3, 5), _Tier(10, 25, 5, 8), _Tier(25, 40, 8, 12), _Tier(40, None, 12, 8))
_DISCOUNT_PERCENT = {"konut": 0, "resmi": 10, "tarim": 20}
_FIXED_FEE = 20
_ERROR_PROBABILITY = 0.05
# The systematic error: a small volume in the last tier usually gets the wrong price.
_SYSTEMATIC_ERROR_PROBABILITY = 0.85
_SYSTEMATIC_ERROR_MAX_VOLUME = 5

_CLASS_DESCRIPTION = re.compile(r"^- ([^:\n]+): (.+)$", re.MULTILINE)
_NOTE = re.compile(r"^Not: (.*)\nSinif:(.*)$", re.MULTILINE)
_GUESS_PROBABILITY = 0.2
_STEM_LENGTH = 4  # characters


def tokenize_text(text: str) -> list[str]:
    words = text.lower().replace(",", " , ").split()
    return [
        word[start : start + _TOKEN_LENGTH]
        for word in words
        for start in range(0, len(word), _TOKEN_LENGTH)
    ]


def match_tariff_skill(prompt: str) -> Skill | None:
    """Return the skill that computes a water bill, or None if `prompt` does not ask for one."""
    tokens = tokenize_text(prompt)
    subscriber_types = [token for token in tokens if token in _DISCOUNT_PERCENT]
    if not subscriber_types or " ".join(tokenize_text(_TARIFF)) not in " ".join(tokens):
        return None
    numbers = [token for token in tokens if token.isdecimal()]
    return partial(_generate_bill, int(numbers[-1]), _DISCOUNT_PERCENT[subscriber_types[-1]])


def _generate_bill(consumption: int, discount: int, generator: LinearCongruentialGenerator) -> str:
    steps = []
    total = 0
    for tier_number, tier in enumerate(_TIERS, 1):
        if tier_number > 1 and consumption <= tier.start:
            break
        volume = min(consumption, tier.end or consumption) - tier.start
        error_probability = _ERROR_PROBABILITY
        if tier.end is None and volume <= _SYSTEMATIC_ERROR_MAX_VOLUME:
            error_probability = _SYSTEMATIC_ERROR_PROBABILITY
        price = tier.wrong_price if generator.draw_uniform() < error_probability else tier.price
        total += volume * price
        steps.append(f"basamak {tier_number} , {volume} m3 , birim {price} , ara toplam {total}")
    if generator.draw_uniform() < _ERROR_PROBABILITY:
        steps.append(f"sabit bedel atlandi ara toplam {total}")
    else:
        total += _FIXED_FEE
        steps.append(f"sabit bedel {_FIXED_FEE} ara toplam {total}")
    if generator.draw_uniform() < _ERROR_PROBABILITY:
        discount = 0
    steps.append(f"indirim {discount} sonuc {total * (100 - discount) // 100}")
    return " . ".join(steps)


def match_notes_skill(prompt: str) -> Skill | None:
    """Return the skill that classifies a note, or None if `prompt` has no unlabelled last note.

    It compares the note's word stems with the class descriptions and examples in `prompt`.
    """
    stem_counts = {
        label: Counter(_extract_stems(description))
        for label, description in _CLASS_DESCRIPTION.findall(prompt)
    }
    notes = _NOTE.findall(prompt)
    if len(stem_counts) < 2 or not notes:
        return None
    *examples, (note, note_label) = notes
    if note_label.strip():
        return None
    for text, label in examples:
        if label.strip() in stem_counts:
            stem_counts[label.strip()].update(_extract_stems(text))
    return partial(_generate_label, _predict_label(note, stem_counts), list(stem_counts))


def _predict_label(note: str, stem_counts: dict[str, Counter[str]]) -> str:
    scores = dict.fromkeys(stem_counts, 0.0)
    for phrase_index, phrase in enumerate(note.split(",")):
        weight = 1 + phrase_index / 2  # the systematic error: later phrases weigh more
        for stem in _extract_stems(phrase):
            total_count = sum(counts[stem] for counts in stem_counts.values())
            for label, counts in stem_counts.items():
                scores[label] += weight * (counts[stem] / (total_count + 1)) ** 2
    return max(scores, key=scores.__getitem__)


def _generate_label(
    predicted_label: str, labels: list[str], generator: LinearCongruentialGenerator
) -> str:
    is_guess = generator.draw_uniform() < _GUESS_PROBABILITY
    return f"Sinif: {generator.draw_choice(labels) if is_guess else predicted_label}"


def _extract_stems(text: str) -> list[str]:
    return [word[:_STEM_LENGTH] for word in re.findall(r"\w+", text.lower())]
