from collections import Counter

from harness.tasks.field_notes import HELD_OUT_INDICES, LABELLED_INDICES, generate_note
from helpers import REFERENCE

import harness

NOTE_PREFIX = "Not: "
MAJORITY_BASELINE = 0.442


def test_generated_notes_match_the_reference():
    notes = [generate_note(index) for index in range(1600)]
    expected_first_notes = [(note["text"], note["label"]) for note in REFERENCE["notes"]["first"]]

    assert Counter(note.label for note in notes) == REFERENCE["notes"]["label_counts"]
    assert [(note.text, note.label) for note in notes[:4]] == expected_first_notes


def test_voting_corrects_random_errors_but_not_systematic_errors():
    single_sample_summary = harness.run("notes")
    voted_summary = harness.run("notes", n=9)

    assert single_sample_summary.items == len(HELD_OUT_INDICES)
    assert single_sample_summary.classification.majority_baseline == MAJORITY_BASELINE
    assert single_sample_summary.accuracy > MAJORITY_BASELINE
    assert voted_summary.accuracy > single_sample_summary.accuracy + 0.05
    assert voted_summary.failures.systematic > 50


def test_examples_are_labelled_notes_that_differ_from_the_item():
    summary = harness.run("notes", params={"shots": 60}, options={"context": 4000}, limit=100)
    labelled_texts = {generate_note(index).text for index in LABELLED_INDICES}

    for item in harness.export(summary.run, detail="full"):
        lines = item["prompt"].splitlines()
        texts = [line.removeprefix(NOTE_PREFIX) for line in lines if line.startswith(NOTE_PREFIX)]
        *example_texts, item_text = texts
        assert len(example_texts) == 60
        assert item_text not in example_texts
        assert set(example_texts) <= labelled_texts


def test_context_overflow_error_names_the_option(cli):
    cli("run notes -p shots=40").assert_input_error("-b context=")


def test_more_shots_than_labelled_notes_is_an_input_error(cli):
    cli("run notes -p shots=401").assert_input_error("shots=401", "400")
