"""`pretraining -p model=NAME`, on tiny random encoders and on one real encoder."""

import csv
import random
from importlib import import_module
from pathlib import Path

import pytest
from gpu import limit_gpu_memory
from helpers import write_file

import harness

pytestmark = pytest.mark.integration

REAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
WORDS_BY_LABEL = {
    "Water leak": ["pipe", "wet", "drip", "flood", "the"],
    "billing": ["pay", "due", "invoice", "price", "the"],
}
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
LAYER_SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_COMMAND = (
    "run pretraining -p data=notes.csv -p model=encoder -p counts=all -p runs=1 -p min_steps=40 "
    "-p rate=0.003 -p scratch_rate=0.01 -p pretrain_passes=1 --out run.db --json"
)


@pytest.fixture(autouse=True)
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture(autouse=True)
def notes_table(isolate_test):
    """Write 100 random texts to notes.csv. Every fifth row is unlabelled."""
    generator = random.Random(0)
    labels = list(WORDS_BY_LABEL)
    lines = ["Message,Label"]
    for row_index in range(100):
        label = labels[row_index % len(labels)]
        text = " ".join(generator.choices(WORDS_BY_LABEL[label], k=generator.randint(4, 8)))
        lines.append(f"{text},{label if row_index % 5 else ''}")
    write_file("notes.csv", "\n".join(lines))


def write_tiny_model(transformers, model_type="bert", **settings):
    words = sorted({word for words in WORDS_BY_LABEL.values() for word in words})
    vocabulary = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *words])}
    transformers.set_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(vocabulary), pad_token_id=0, **LAYER_SIZES | settings
    )
    transformers.AutoModel.from_config(config).save_pretrained("encoder")
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("encoder")


def assert_saved_model_matches_its_cell(transformers, summary, label_count):
    items = list(harness.export(summary["run"], detail="full"))
    classify = transformers.pipeline("text-classification", "classifier")
    predictions = [result["label"] for result in classify([item["prompt"] for item in items])]
    cell_name = f"{summary['saved_method']}:{label_count}"
    assert predictions == [item["cells"][cell_name][0] for item in items]
    assert set(predictions) == set(WORDS_BY_LABEL)


@pytest.mark.parametrize("model_type", ["bert", "distilbert", "roberta"])
def test_every_method_trains_and_the_best_is_saved(cli, transformers, model_type):
    write_tiny_model(transformers, model_type)

    summary = cli(f"{TINY_COMMAND} -p save=classifier").json

    for method in ("scratch", "fine-tuned", "further-pretrained", "tfidf"):
        assert summary["accuracy_by_run"][method]["all"][0] > 0.9
    parameter_counts = summary["parameters_learnt"]
    assert parameter_counts["pretrained-frozen"] == (16 + 1) * 2
    assert parameter_counts["scratch"] == parameter_counts["fine-tuned"]
    assert summary["pool_notes"] > summary["labels_used"]["all"]
    accuracies = summary["validation_accuracy"]
    del accuracies["tfidf"]
    assert accuracies[summary["saved_method"]] == max(accuracies.values())
    assert_saved_model_matches_its_cell(transformers, summary, "all")


def test_resume_saves_a_finished_run_and_then_trains_nothing(cli, transformers, monkeypatch):
    write_tiny_model(transformers)
    cli(f"{TINY_COMMAND} -p methods=fine-tuned,further-pretrained")

    summary = cli("resume run.db -p save=classifier --json").json

    assert_saved_model_matches_its_cell(transformers, summary, "all")
    trainer_class = import_module(
        "harness.tasks.pretraining.transformer_trainer"
    ).TransformerTrainer
    monkeypatch.delattr(trainer_class, "train_classifier")
    assert cli("resume run.db --json").json["findings"] == summary["findings"]


def test_overlong_text_is_truncated(cli, transformers):
    write_tiny_model(transformers)
    write_file("notes.csv", Path("notes.csv").read_text() + f"\n{'pay ' * 600},billing")

    summary = cli(f"{TINY_COMMAND} -p methods=fine-tuned -p max_steps=3").json

    assert summary["complete"]


@pytest.mark.parametrize(
    ("model_type", "flags", "expected_message"),
    [
        ("gpt2", "", "requires an encoder"),
        ("bert", "-p device=abacus", "device=abacus"),
        ("bert", "-p save=encoder", "is not empty"),
        ("bert", "-p save=notes.csv", "cannot write to -p save=notes.csv"),
        ("bert", "-p model=./missing", "cannot load model=./missing"),
    ],
)
def test_invalid_input_is_reported_before_training(
    cli, transformers, model_type, flags, expected_message
):
    write_tiny_model(transformers, model_type)

    cli(f"{TINY_COMMAND} {flags}").assert_input_error(expected_message)

    assert not Path("run.db").exists()


def test_divergence_is_reported(cli, transformers):
    write_tiny_model(transformers)

    cli(f"{TINY_COMMAND} -p methods=fine-tuned -p rate=1e30").assert_input_error(
        "lower -p rate=1e+30"
    )


def test_gpu_out_of_memory_is_reported(cli, transformers):
    write_tiny_model(transformers, intermediate_size=400_000)

    with limit_gpu_memory(megabytes=200):
        result = cli(f"{TINY_COMMAND} -p methods=fine-tuned")

    result.assert_input_error("lower -p batch=32")


def test_real_encoder_is_trained_saved_and_used_as_a_backend(cli, transformers):
    summary = cli(
        f"run pretraining -p data=notes.csv -p model={REAL_MODEL} -p methods=fine-tuned "
        "-p counts=10 -p runs=1 -p min_steps=10 -p save=classifier --out trained.db --json"
    ).json
    with Path("held_out.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "Message", "label"])
        for item in harness.export("trained.db", detail="full"):
            writer.writerow([item["id"], item["prompt"], item["gold"]])
    write_file(
        "task.yaml",
        "data: held_out.csv\nprompt: 'Classify: {{ Message }}'\ngold: '{{ label }}'\nanswer: label",
    )

    served_summary = cli("run task.yaml --backend hf --model classifier --json").json

    assert summary["accuracy"] > 0.9
    assert served_summary["accuracy"] == summary["accuracy"]
    assert_saved_model_matches_its_cell(transformers, summary, "10")
