import random
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from harness.tasks.pretraining import pretraining
from harness.tasks.pretraining.corpus import compute_subset_sizes, generate_reference_corpus
from harness.tasks.pretraining.embedding_trainer import EmbeddingTrainer
from harness.tasks.pretraining.methods import Method
from harness.tasks.pretraining.model import (
    ClassSampler,
    SoftmaxClassifier,
    build_labelled_chunks,
    build_masked_chunks,
)
from harness.tasks.pretraining.options import Options
from harness.tasks.pretraining.plan import Split, plan_jobs
from harness.tasks.pretraining.recommendation import sort_methods
from harness.tasks.pretraining.table_corpus import load_table_corpus
from helpers import REFERENCE, get_public_data, write_file

import harness

EXPECTED_FIGURES = dict(REFERENCE["pretraining"])
EXPECTED_FIRST_EMBEDDING = EXPECTED_FIGURES.pop("pretrained_table_first_row")
TABLE_COMMAND = (
    "run pretraining -p data=notes.csv -p min_steps=100 -p dimension=8 -p pretrain_passes=1"
)
ENGLISH_WORDS = {"leak": ["pipe", "wet", "drip", "the"], "bill": ["pay", "due", "sum", "the"]}
JAPANESE_WORDS = {"水": list("漏水管湿の"), "金": list("料金払額の")}
HINDI_WORDS = {"जल": ["पानी", "नल", "गीला", "है"], "धन": ["पैसा", "बिल", "राशि", "है"]}
EPSILON = 1e-6


def write_notes_table(words_by_label, word_separator=" ", row_count=120):
    """Write random texts to notes.csv. Every fifth row is unlabelled."""
    generator = random.Random(0)
    labels = list(words_by_label)
    lines = ["Text;Label"]
    for row_index in range(row_count):
        label = labels[row_index % len(labels)]
        text = word_separator.join(generator.choices(words_by_label[label], k=7))
        label_cell = "" if row_index % 5 == 0 else label
        lines.append(f"{text};{label_cell}")
    return write_file("notes.csv", "\n".join(lines))


def compute_numerical_gradient(model, chunk, parameters):
    gradient = np.zeros_like(parameters)
    for index in np.ndindex(parameters.shape):
        original_value = parameters[index]
        parameters[index] = original_value + EPSILON
        upper_loss = model.compute_loss(chunk)
        parameters[index] = original_value - EPSILON
        lower_loss = model.compute_loss(chunk)
        parameters[index] = original_value
        gradient[index] = (upper_loss - lower_loss) / (2 * EPSILON)
    return gradient


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    run_path = tmp_path_factory.mktemp("pretraining") / "run.db"
    return harness.run("pretraining", out=run_path, progress=False).run


def test_figures_match_the_reference(cli, reference_run):
    summary = cli("show --json", reference_run).json

    assert {key: summary[key] for key in EXPECTED_FIGURES} == EXPECTED_FIGURES
    assert list(summary["run_gap"].values()) == [0.046, 0.132, 0.002, 0.008]
    assert list(summary["parameters_learnt"].values()) == [682, 28, 28, 682]
    assert summary["labels_to_match"]["fine-tuned"]["20"] == 40


@pytest.mark.parametrize(
    "expected_text",
    [
        "74.8%",
        "Seed spread: the largest difference",
        "Learning curves",
        "+16.3 points at 20 labels",
        "3 times the seed spread of 4.6 points, so it counts as measured",
        "saved 20 labels",
        "the lead is -0.9 points",
        "+25.5 points at 160 labels",
    ],
)
def test_summary_states_the_findings(cli, reference_run, expected_text):
    output = cli("show", reference_run).out

    assert expected_text in " ".join(output.split())


def test_cell_is_comparable_with_a_prompted_run(cli, reference_run):
    comparison = harness.compare(harness.run("notes").run, f"{reference_run}@fine-tuned:20")

    assert comparison.items == 500
    assert comparison.new.accuracy == pytest.approx(0.748)
    cli("compare", reference_run, f"{reference_run}@fine-tuned:21").assert_input_error(
        "fine-tuned:20"
    )


def test_pretrained_embeddings_match_the_reference():
    options = Options(seed=harness.REFERENCE_SEED)
    trainer = EmbeddingTrainer(generate_reference_corpus(), options, lambda work: None)

    trainer.pretrain_model()

    assert trainer.pretrained_embeddings[0] == pytest.approx(EXPECTED_FIRST_EMBEDDING, abs=1e-8)


@pytest.mark.parametrize("is_masked", [False, True])
def test_training_step_follows_the_numerical_gradient(is_masked):
    generator = np.random.default_rng(1)
    texts = [[0, 1, 1], [2, 3, 4, 0], [4, 4, 2]]
    if is_masked:
        (chunk,) = build_masked_chunks(texts, float)
    else:
        (chunk,) = build_labelled_chunks(texts, [0, 3, 1], len(texts), float)
    model = SoftmaxClassifier(generator.normal(size=(6, 3)), generator.normal(size=(5, 3)))
    embedding_gradient = compute_numerical_gradient(model, chunk, model.embeddings)
    head_gradient = compute_numerical_gradient(model, chunk, model.head)
    expected_embeddings = model.embeddings - embedding_gradient
    expected_head = model.head - head_gradient

    model.train_on_chunk(chunk, learning_rate=1.0, batch_size=len(chunk.targets))

    assert model.embeddings == pytest.approx(expected_embeddings, abs=1e-7)
    assert model.head == pytest.approx(expected_head, abs=1e-7)


def test_sampled_classes_estimate_the_softmax_denominator():
    class_counts = 5000 // np.arange(1, 1001)
    logits = np.log(class_counts) + np.random.default_rng(0).normal(size=len(class_counts))
    targets = np.array([999, 3, 3])
    sampler = ClassSampler(class_counts, seed=-1)

    samples = [sampler.sample_classes(targets) for _ in range(500)]

    estimates = [np.exp(logits[indices] + offsets).sum() for indices, offsets in samples]
    assert np.mean(estimates) == pytest.approx(np.exp(logits).sum(), rel=0.02)
    assert all(set(targets) <= set(indices) for indices, _ in samples)
    assert max(len(indices) for indices, _ in samples) < len(class_counts) / 5


def test_pretraining_learns_a_vocabulary_that_needs_the_sampled_softmax(cli):
    words_by_label = {
        label: [f"{label}{index}" for index in range(200)] for label in ("leak", "bill")
    }
    write_notes_table(words_by_label, row_count=600)

    summary = cli(
        "run pretraining -p data=notes.csv -p counts=10 -p runs=1 -p min_steps=100 -p tfidf=false "
        "-p dimension=8 -p pretrain_passes=30 --json"
    ).json

    accuracies = summary["accuracy_by_run"]
    assert summary["vocabulary"] > 350
    assert accuracies["pretrained-frozen"]["10"][0] > 0.95
    assert accuracies["random-frozen"]["10"][0] < 0.8


@pytest.mark.parametrize(
    "text_template", ["note w{label} x{remainder} y{index}", "note " * 30 + "w{label}"]
)
def test_default_learning_rates_do_not_diverge(cli, text_template):
    lines = ["text,label"]
    for index in range(200):
        text = text_template.format(index=index, label=index % 4, remainder=index % 97)
        lines.append(f"{text} z{index},{index % 4}")
    write_file("notes.csv", "\n".join(lines))

    result = cli("run pretraining -p data=notes.csv -p counts=all -p runs=1 -p tfidf=false")

    assert result.code == 0


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize(
    ("words_by_label", "word_separator"),
    [(ENGLISH_WORDS, " "), (JAPANESE_WORDS, ""), (HINDI_WORDS, " ")],
)
def test_classifiers_learn_a_table_in_any_script(cli, words_by_label, word_separator):
    write_notes_table(words_by_label, word_separator)

    summary = cli(f"{TABLE_COMMAND} --json").json

    assert min(summary["accuracy_by_run"]["scratch"]["all"]) > 0.9
    assert min(summary["accuracy_by_run"]["tfidf"]["all"]) > 0.9
    assert summary["labels_used"]["5"] == 10
    assert summary["pool_notes"] > summary["labels_used"]["all"]  # includes the unlabelled rows


@pytest.mark.parametrize("command", ["resume", "rescore"])
def test_resume_and_rescore_keep_the_findings(cli, command):
    write_notes_table(ENGLISH_WORDS)
    original_summary = cli(f"{TABLE_COMMAND} -p runs=1 --out run.db --json").json

    summary = cli(f"{command} run.db --json").json

    assert summary["accuracy_by_run"] == original_summary["accuracy_by_run"]
    assert summary["findings"] == original_summary["findings"]


def test_resume_trains_only_the_unfinished_runs(cli, monkeypatch):
    write_notes_table(ENGLISH_WORDS)
    command = f"{TABLE_COMMAND} -p counts=10,20 --json"
    expected_summary = cli(command).json
    train_classifier = EmbeddingTrainer.train_classifier
    trained_methods = []

    def train_or_interrupt(trainer, method, *arguments):
        trained_methods.append(method)
        if len(trained_methods) == 14:
            raise KeyboardInterrupt
        return train_classifier(trainer, method, *arguments)

    monkeypatch.setattr(EmbeddingTrainer, "train_classifier", train_or_interrupt)
    assert cli(f"{command} --out run.db").code == 130
    assert not cli("show run.db --json").json["complete"]

    summary = cli("resume run.db --json").json

    assert trained_methods[14:] == ["fine-tuned"] * 3
    assert summary["findings"] == expected_summary["findings"]
    assert summary["accuracy"] == expected_summary["accuracy"]


def test_changed_parameter_does_not_reuse_checkpoints(cli):
    write_notes_table(ENGLISH_WORDS)
    cli(f"{TABLE_COMMAND} -p counts=10 --out run.db")
    expected_summary = cli(f"{TABLE_COMMAND} -p counts=10 -p rate=0.0001 --json").json

    summary = cli("rescore run.db -p rate=0.0001 --json").json

    assert summary["accuracy_by_run"] == expected_summary["accuracy_by_run"]


def test_resume_adds_the_tfidf_method(cli):
    write_notes_table(ENGLISH_WORDS)
    original_summary = cli(f"{TABLE_COMMAND} -p counts=10 -p tfidf=false --out run.db --json").json

    summary = cli("resume run.db -p tfidf=true --json").json

    assert summary["run_gap"].keys() - original_summary["run_gap"].keys() == {"tfidf"}


def test_summary_recommends_the_most_accurate_method(cli):
    write_notes_table(ENGLISH_WORDS)

    summary = cli(f"{TABLE_COMMAND} -p methods=fine-tuned -p rate=1e-9 --json").json

    assert list(summary["accuracy_by_run"]) == ["fine-tuned", "tfidf"]
    assert summary["best_method"] == "tfidf"
    assert "Use tfidf:" in cli("show", summary["run"]).out


def test_tie_between_methods_favours_pretrained_weights():
    accuracies = {"scratch": 0.9, "pretrained-frozen": 0.8, "fine-tuned": 0.9, "tfidf": 0.95}

    assert sort_methods(accuracies) == ["tfidf", "fine-tuned", "scratch", "pretrained-frozen"]


def test_progress_increases_to_the_last_run():
    data_path = write_notes_table(ENGLISH_WORDS)
    checkpoints = {}
    preparation = Mock(read_checkpoint=checkpoints.get, write_checkpoint=checkpoints.__setitem__)

    pretraining(1, data=data_path, counts=[10], min_steps=50).prepare_run(preparation)

    reports = [call.args for call in preparation.report_progress.call_args_list]
    fractions = [fraction for fraction, _ in reports]
    assert fractions == sorted(fractions)
    assert 0.5 < fractions[-1] < 1
    assert reports[-1][1] == "fine-tuned:10, run 2"


@pytest.mark.parametrize(("count", "expected_job_count"), [(10, 1), (75, 2), ("all", 2)])
def test_validation_rows_are_neither_trained_on_nor_held_out(count, expected_job_count):
    data_path = write_notes_table(ENGLISH_WORDS)
    options = Options(data=data_path, model="bert", save=Path("classifier"), counts=[count], runs=1)
    corpus = load_table_corpus(data_path, options)
    subset_sizes = compute_subset_sizes(corpus, options)

    jobs = plan_jobs(corpus, options, subset_sizes, [Method.FINE_TUNED])

    validation_texts = {note.text for note in jobs[-1].splits[Split.VALIDATION]}
    assert len(jobs) == expected_job_count
    assert len(jobs[0].notes) == subset_sizes[str(count)]
    assert len(validation_texts) >= 10
    assert validation_texts.isdisjoint(note.text for note in jobs[-1].notes)
    assert validation_texts.isdisjoint(note.text for note in corpus.held_out_notes)


def test_held_out_texts_are_excluded_from_pretraining():
    corpus = load_table_corpus(write_notes_table(ENGLISH_WORDS), Options(seed=1))
    held_out_texts = {note.text for note in corpus.held_out_notes}

    assert held_out_texts
    assert held_out_texts.isdisjoint(corpus.pretraining_texts)


@pytest.mark.parametrize("spelling", ["CAFÉ", "cafe\u0301", "ｃａｆé", "café."])
def test_spellings_of_a_label_are_one_class(spelling):
    data_path = write_notes_table({"café": ["a", "b"], "tea": ["c", "d"]})
    write_file(data_path, data_path.read_text(encoding="utf-8") + f"\na b;{spelling}")

    assert load_table_corpus(data_path, Options()).labels == ["café", "tea"]


def test_subsets_are_stratified_seeded_and_nested():
    corpus = load_table_corpus(write_notes_table(ENGLISH_WORDS), Options(seed=1))

    subset = corpus.sample_subset(5, seed=1, per_class=True)

    assert sorted(note.label for note in subset) == ["bill"] * 5 + ["leak"] * 5
    assert set(subset) != set(corpus.sample_subset(5, seed=2, per_class=True))
    assert set(subset) < set(corpus.sample_subset(10, seed=1, per_class=True))


@pytest.mark.parametrize(
    ("words_by_label", "flags", "expected_message"),
    [
        ({"one": ["a", "b"]}, "", "at least 2"),
        (ENGLISH_WORDS, "-p counts=500", "too few rows for counts=500"),
        (ENGLISH_WORDS, "-p counts=60 -p per_class=true", "too few rows for counts=60"),
        ({"a": ["!", "?", "."], "b": ["-", "+", "="]}, "", "vocabulary is empty"),
        (ENGLISH_WORDS, "-p pretrain_rate=1e6", "pretraining diverged"),
        (ENGLISH_WORDS, "-p rate=1e9", "training diverged: lower -p rate="),
        (ENGLISH_WORDS, "-p label=topic", "no column is named topic"),
        (ENGLISH_WORDS, "-p dimention=3", "dimension"),
        (ENGLISH_WORDS, "-p save=classifier", "-p save requires -p model=NAME"),
        (ENGLISH_WORDS, "-p model=bert", "-p dimension applies only to word embeddings"),
        (ENGLISH_WORDS, "-p methods=scratch", "must include fine-tuned"),
        (ENGLISH_WORDS, "-p methods=fine-tuned,further-pretrained", "requires -p model=NAME"),
        (ENGLISH_WORDS, "-p methods=fine-tuned,tfidf", "Use -p tfidf=VALUE"),
        (ENGLISH_WORDS, "--backend openai", "calls no model"),
    ],
)
def test_invalid_input_is_reported(cli, words_by_label, flags, expected_message):
    write_notes_table(words_by_label)

    cli(f"{TABLE_COMMAND} -p tfidf=false {flags}").assert_input_error(expected_message)


@pytest.mark.integration
def test_encoder_method_learns_a_table(cli):
    pytest.importorskip("sentence_transformers")
    write_notes_table(ENGLISH_WORDS)

    summary = cli(f"{TABLE_COMMAND} -p encoder=sentence-transformers/all-MiniLM-L6-v2 --json").json

    assert min(summary["accuracy_by_run"]["encoder"]["all"]) > 0.9


@pytest.mark.integration
def test_scratch_method_learns_banking77():
    params = {
        "data": get_public_data("banking77/train.csv"),
        "test": get_public_data("banking77/test.csv"),
    }

    summary = harness.run("pretraining", params=params)

    assert list(summary.labels_used) == ["5", "10", "30", "all"]
    assert min(summary.accuracy_by_run["scratch"]["all"]) >= 0.85
