"""The 1,600 synthetic meter readers' notes of experiment 2 (docs/reference-experiments.md)."""

import json
from pathlib import Path
from typing import NamedTuple

from harness import REFERENCE_SEED, LinearCongruentialGenerator

_PHRASE_DATA = json.loads(Path(__file__).with_name("note_phrases.json").read_bytes())
_PHRASES_BY_LABEL: dict[str, list[str]] = {
    entry["label"]: entry["phrases"] for entry in _PHRASE_DATA["classes"]
}
_LABEL_PROBABILITIES: dict[str, float] = {
    entry["label"]: entry["share"] for entry in _PHRASE_DATA["classes"]
}

_SEED_OFFSET = 41000
_SECOND_PHRASE_PROBABILITY = 0.55
_RANDOM_CLASS_PHRASE_PROBABILITY = 0.34
_NOISE_PHRASE_PROBABILITY = 0.62
_REGION_PROBABILITY = 0.30

LABELS = list(_PHRASES_BY_LABEL)
UNLABELLED_INDICES = range(700)
LABELLED_INDICES = range(700, 1100)
HELD_OUT_INDICES = range(1100, 1600)


class Note(NamedTuple):
    """A text and its class. `label` is empty for an unlabelled row of a user's table."""

    id: str
    text: str
    label: str


def generate_note(index: int) -> Note:
    """Generate the note at `index`, which alone determines its text and label."""
    generator = LinearCongruentialGenerator(REFERENCE_SEED + _SEED_OFFSET + index)
    label = generator.draw_weighted_choice(_LABEL_PROBABILITIES)
    phrases = [generator.draw_choice(_PHRASES_BY_LABEL[label])]
    if generator.draw_uniform() < _SECOND_PHRASE_PROBABILITY:
        phrases.append(generator.draw_choice(_PHRASES_BY_LABEL[label]))
    if generator.draw_uniform() < _RANDOM_CLASS_PHRASE_PROBABILITY:
        random_label = generator.draw_choice(LABELS)
        phrases.append(generator.draw_choice(_PHRASES_BY_LABEL[random_label]))
    if generator.draw_uniform() < _NOISE_PHRASE_PROBABILITY:
        phrases.append(generator.draw_choice(_PHRASE_DATA["noise"]))
    if generator.draw_uniform() < _REGION_PROBABILITY:
        phrases.append(generator.draw_choice(_PHRASE_DATA["regions"]))
    return Note(str(index), ", ".join(phrases), label)
