"""The `hf` backend with tiny random models, and with SmolLM2."""

import asyncio
import json
import random
import string
from importlib import import_module
from pathlib import Path

import pytest
from gpu import limit_gpu_memory
from harness.backends.hf import HuggingFace
from helpers import get_public_data, write_task

import harness
from harness.testing import BackendConformance

pytestmark = pytest.mark.integration

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = ["<s>", "</s>", "<pad>", *string.printable]
CONTEXT_LENGTH = 400
TINY_CONFIG = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": CONTEXT_LENGTH,
    "initializer_range": 0.3,  # large weights make every token of the context matter
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 2,
}
GROUPED_HEADS = {"num_key_value_heads": 2, "head_dim": 8}
WINDOW = GROUPED_HEADS | {"sliding_window": 9}
MIXED_LAYERS = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
QWEN_LAYERS = MIXED_LAYERS | {"use_sliding_window": True}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 8}
LONG_ROPE = {
    "original_max_position_embeddings": 40,
    "rope_parameters": {
        "rope_type": "longrope",
        "short_factor": [1.0] * 4,
        "long_factor": [3.0] * 4,
    },
}
TREE_ARCHITECTURES = [
    *[(name, GROUPED_HEADS) for name in ("llama", "cohere", "gemma", "granite", "olmo", "olmo2")],
    *[(name, GROUPED_HEADS) for name in ("phi", "stablelm", "qwen3", "smollm3")],
    *[(name, WINDOW) for name in ("mistral", "mixtral", "phi3", "starcoder2")],
    *[(name, MIXED_LAYERS) for name in ("gemma2", "gemma3_text", "olmo3")],
    *[(name, QWEN_LAYERS) for name in ("qwen2", "qwen3", "smollm3")],
    ("qwen2_moe", QWEN_LAYERS | EXPERTS),
    ("qwen2_moe", GROUPED_HEADS | EXPERTS),
    ("qwen3_moe", WINDOW | EXPERTS | {"use_sliding_window": True}),
    ("phi3", LONG_ROPE),
    ("gpt2", {}),
    ("gpt_neox", {}),
]
OTHER_ARCHITECTURES = [
    ("bloom", {}),
    ("mamba", {}),
    ("gpt_neo", {"attention_types": [[["global", "local"], 1]], "window_size": 9}),
]
SHARED_PREFIX = "These examples are longer than one forward pass. " * 3
PROMPTS = [f"{SHARED_PREFIX}Sky?", "Q", f"{SHARED_PREFIX}Sea, or sky?", "Quite short:", "Sky?"]
CONTINUATIONS = [" blue", " black", " b", " a red one"]


@pytest.fixture(autouse=True)
def torch():
    module = pytest.importorskip("torch")
    module.set_num_threads(1)
    return module


def save_tiny_model(model_type="llama", auto_class="AutoModelForCausalLM", seed=0, **settings):
    """Save a random model with a character tokenizer in ./model, and return the model."""
    transformers = import_module("transformers")
    tokenizers = import_module("tokenizers")
    transformers.set_seed(seed)
    config = transformers.AutoConfig.for_model(model_type, **TINY_CONFIG | settings)
    model = getattr(transformers, auto_class).from_config(config).eval()
    model.save_pretrained("model")
    token_ids = {token: index for index, token in enumerate(VOCABULARY)}
    characters = tokenizers.Tokenizer(tokenizers.models.BPE(token_ids, merges=[]))
    characters.decoder = tokenizers.decoders.Fuse()
    characters.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A", special_tokens=[("<s>", 0)]
    )
    transformers.TokenizersBackend(
        tokenizer_object=characters, bos_token="<s>", eos_token="</s>", pad_token="<pad>"
    ).save_pretrained("model")
    return model


def encode_text(text):
    return import_module("transformers").AutoTokenizer.from_pretrained("model").encode(text)


def compute_plain_log_likelihood(model, context_tokens, tokens):
    logits = model(import_module("torch").tensor([tokens]), use_cache=False).logits
    log_probabilities = logits[0].detach().log_softmax(-1)
    positions = range(len(context_tokens), len(tokens))
    return sum(log_probabilities[position - 1, tokens[position]].item() for position in positions)


def generate_plain_tokens(model, tokens, token_count):
    new_tokens = []
    while len(new_tokens) < token_count and 1 not in new_tokens:
        input_ids = import_module("torch").tensor([tokens + new_tokens])
        new_tokens.append(model(input_ids, use_cache=False).logits[0, -1].argmax().item())
    return new_tokens


def build_request(prompt, **fields):
    return harness.Request(messages=[{"role": "user", "content": prompt}], **fields)


def complete_requests(backend, requests):
    async def gather_replies():
        return await asyncio.gather(*map(backend.complete, requests))

    return asyncio.run(gather_replies())


def test_every_architecture_that_shares_prefixes_is_tested():
    tree_model = import_module("harness.backends.hf.tree_model")

    assert {name for name, _ in TREE_ARCHITECTURES} == tree_model.TREE_MODEL_TYPES


@pytest.mark.parametrize(("model_type", "settings"), TREE_ARCHITECTURES + OTHER_ARCHITECTURES)
def test_both_methods_equal_plain_forward_passes(model_type, settings):
    model = save_tiny_model(model_type, **settings)
    tokenizer = import_module("transformers").AutoTokenizer.from_pretrained("model")
    backend = HuggingFace("model", batch_size=3)
    scoring_requests = [build_request(each, continuations=CONTINUATIONS) for each in PROMPTS]
    generation_requests = [
        build_request(prompt, temperature=0, max_tokens=3 + index)
        for index, prompt in enumerate(PROMPTS)
    ]

    scored_replies = complete_requests(backend, scoring_requests)
    generated_replies = complete_requests(backend, generation_requests)

    for prompt, reply in zip(PROMPTS, scored_replies, strict=True):
        expected_values = [
            compute_plain_log_likelihood(
                model, tokenizer.encode(prompt), tokenizer.encode(prompt + text)
            )
            for text in CONTINUATIONS
        ]
        assert reply.log_likelihoods == pytest.approx(expected_values, abs=1e-3)
    for request, reply in zip(generation_requests, generated_replies, strict=True):
        tokens = generate_plain_tokens(model, tokenizer.encode(request.prompt), request.max_tokens)
        assert reply.text == tokenizer.decode(tokens, skip_special_tokens=True)
        assert reply.usage.output == len(tokens)


@pytest.mark.parametrize("model_type", ["llama", "mamba"])
def test_sample_depends_on_its_seed_and_not_on_its_batch(model_type):
    save_tiny_model(model_type)
    backend = HuggingFace("model")
    requests = [
        build_request(prompt, seed=seed, temperature=1.5, max_tokens=80)
        for prompt in ["", *PROMPTS[:2]]
        for seed in range(3)
    ]

    batched_texts = [reply.text for reply in complete_requests(backend, requests)]
    single_texts = [complete_requests(backend, [request])[0].text for request in requests]

    assert batched_texts == single_texts
    assert len(set(batched_texts)) == len(requests)


def test_states_kept_from_earlier_batches_do_not_change_replies():
    save_tiny_model()
    reused_backend = HuggingFace("model")
    generator = random.Random(0)
    prompts = ["aab", "aabb", "aabba", "ab", "abab", "b", "bba"]
    methods = [{"max_tokens": 3}, {"continuations": ["a", "ab", "bb"]}]

    for _ in range(40):
        fields = generator.choice(methods)
        batch_prompts = generator.sample(prompts, generator.randint(1, 3))
        requests = [build_request(prompt, **fields) for prompt in batch_prompts]

        replies = complete_requests(reused_backend, requests)

        expected_replies = complete_requests(HuggingFace("model"), requests)
        for reply, expected in zip(replies, expected_replies, strict=True):
            assert reply.text == expected.text
            assert reply.log_likelihoods == pytest.approx(expected.log_likelihoods, abs=1e-3)


def test_tokens_are_sampled_with_the_models_probabilities(torch):
    model = save_tiny_model()
    logits = model(torch.tensor([encode_text("Sky?")])).logits[0, -1].detach()
    best = (logits / 0.7).softmax(-1).max(-1)
    requests = [
        build_request("Sky?", seed=seed, temperature=0.7, max_tokens=1) for seed in range(2000)
    ]

    texts = [reply.text for reply in complete_requests(HuggingFace("model"), requests)]

    frequency = texts.count(VOCABULARY[best.indices]) / len(texts)
    assert frequency == pytest.approx(best.values.item(), abs=0.035)


def test_shared_prefix_and_prompt_are_computed_once(torch):
    save_tiny_model()
    backend = HuggingFace("model", batch_size=2)
    requests = [build_request(SHARED_PREFIX, seed=seed, max_tokens=1) for seed in range(8)]
    requests += [build_request(SHARED_PREFIX + end, continuations=[" a", " b"]) for end in "xyz"]
    token_counts = []

    def count_tokens(module, inputs):
        if isinstance(module, torch.nn.Embedding):
            token_counts.append(inputs[0].numel())

    with torch.nn.modules.module.register_module_forward_pre_hook(count_tokens):
        complete_requests(backend, requests)

    assert len(SHARED_PREFIX) < sum(token_counts) < 1.2 * len(SHARED_PREFIX)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_16_bit_types_approximate_float32(dtype):
    save_tiny_model()
    requests = [
        build_request(PROMPTS[0], continuations=CONTINUATIONS),
        *(build_request(prompt, max_tokens=3) for prompt in PROMPTS),
    ]
    expected_values = complete_requests(HuggingFace("model"), requests)[0].log_likelihoods

    scored_reply, *replies = complete_requests(HuggingFace("model", dtype=dtype), requests)

    assert scored_reply.log_likelihoods == pytest.approx(expected_values, rel=0.05)
    assert all(reply.usage.output for reply in replies)


def test_batch_is_halved_when_the_gpu_is_out_of_memory(torch):
    save_tiny_model(hidden_size=512, num_hidden_layers=8, initializer_range=0.05)
    requests = [
        build_request(f"{SHARED_PREFIX}{index}", seed=index, max_tokens=5) for index in range(256)
    ]
    backend = HuggingFace("model")

    with limit_gpu_memory(megabytes=300):
        torch.cuda.reset_accumulated_memory_stats()
        replies = complete_requests(backend, requests)

    assert torch.cuda.memory_stats()["num_ooms"] > 0
    expected_replies = complete_requests(HuggingFace("model"), requests)
    assert [reply.text for reply in replies] == [reply.text for reply in expected_replies]


def test_stop_sequence_ends_the_reply():
    save_tiny_model()
    request = build_request("Sky?", temperature=0, max_tokens=8)
    [full_reply] = complete_requests(HuggingFace("model"), [request])
    stop = full_reply.text[3:5]

    [reply] = complete_requests(HuggingFace("model", stop=(stop,)), [request])

    assert full_reply.truncated
    assert not reply.truncated
    assert reply.text == full_reply.text.partition(stop)[0]


@pytest.mark.parametrize(
    ("chat_template", "continuations", "expected_text"),
    [
        (None, None, "[Sky?]"),
        (False, None, "^Sky?"),
        (None, [" a"], "^Sky? a"),
        (True, [" a"], "[Sky?]a"),
    ],
)
def test_chat_template_applies_by_default_only_to_generation(
    chat_template, continuations, expected_text
):
    save_tiny_model()
    Path("model/chat_template.jinja").write_text("[{{ messages[0].content }}]")
    request = build_request("Sky?", continuations=continuations, max_tokens=1)

    [reply] = complete_requests(HuggingFace("model", chat_template=chat_template), [request])

    assert reply.usage.input == len(expected_text)  # ^ stands for the start token


class TestConformance(BackendConformance):
    @pytest.fixture
    def backend(self):
        save_tiny_model()
        return HuggingFace("model")


@pytest.mark.parametrize("continuations", [None, [" a"]])
def test_overlong_prompt_is_refused(continuations):
    save_tiny_model()
    request = build_request("x" * CONTEXT_LENGTH, continuations=continuations)

    with pytest.raises(harness.ContextExceeded, match=f"context length is {CONTEXT_LENGTH}"):
        complete_requests(HuggingFace("model"), [request])


@pytest.mark.parametrize(
    ("model_type", "auto_class"),
    [("gpt2", "AutoModelForCausalLM"), ("bert", "AutoModelForSequenceClassification")],
)
def test_directory_without_a_tokenizer_is_refused(model_type, auto_class):
    save_tiny_model(model_type, auto_class)
    for path in Path("model").glob("tokenizer*"):
        path.unlink()

    with pytest.raises(harness.InputError, match="tokenizer's files are missing"):
        HuggingFace("model")


def test_calls_are_free_under_a_cost_limit():
    save_tiny_model()

    summary = harness.run(write_task(), backend="hf", model="model", max_tokens=2, max_cost=0.01)

    assert summary.complete
    assert summary.cost_usd == 0


def test_resume_refuses_changed_weights():
    save_tiny_model()
    run = harness.run(write_task(), backend="hf", model="model", max_tokens=2).run
    save_tiny_model(seed=1)

    with pytest.raises(harness.InputError, match="revision was 'sha256:"):
        harness.resume(run, n=2)


def test_sweep_loads_the_model_once(cli, monkeypatch):
    save_tiny_model(seed=2)  # weights that no other test has loaded
    write_task()
    model_class = import_module("transformers").AutoModelForCausalLM
    load_model = model_class.from_pretrained
    loaded_names = []

    def record_load(name, **options):
        loaded_names.append(name)
        return load_model(name, **options)

    monkeypatch.setattr(model_class, "from_pretrained", record_load)

    result = cli("sweep task.yaml --backend hf --model model --max-tokens 2 --seeds 1,2")

    assert result.code == 0
    assert loaded_names == ["model"]


def test_repository_code_runs_only_with_the_option(cli):
    save_tiny_model()
    write_task()
    marker_path = Path("imported").resolve()
    Path("model/custom.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        f"open({str(marker_path)!r}, 'w').close()\n"
        "class Config(LlamaConfig):\n    model_type = 'custom'\n"
        "class Model(LlamaForCausalLM):\n    config_class = Config\n"
    )
    config = json.loads(Path("model/config.json").read_text())
    config["model_type"] = "custom"
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    Path("model/config.json").write_text(json.dumps(config))
    command = "run task.yaml --backend hf --model model --max-tokens 2"

    assert "-b trust_remote_code=true" in cli(command).err
    assert not marker_path.exists()
    assert cli(f"{command} -b trust_remote_code=true").code == 0
    assert marker_path.exists()


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        ("--model .", "has no config.json"),
        ("--model ./missing", "no such directory"),
        ("--model model", "neither a causal language model nor a sequence classifier"),
        ("--model model -b device=gpu", "device"),
        ("--model model -b revision=main", "applies only to a repository"),
        ("--model model -b dtype=int8", "bfloat16"),
    ],
)
def test_unusable_model_or_option_is_an_input_error(cli, flags, expected_message):
    save_tiny_model("bert", "AutoModelForMaskedLM")

    result = cli(f"run tariff --backend hf {flags}")

    assert result.code == 2
    assert expected_message in result.err


@pytest.mark.parametrize(
    ("model_type", "settings"), [("bert", {}), ("llama", {"pad_token_id": None})]
)
def test_classifier_labels_the_text_column_as_the_pipeline_does(model_type, settings):
    labels = dict(enumerate(["card", "loan", "other"]))
    auto_class = "AutoModelForSequenceClassification"
    save_tiny_model(model_type, auto_class, id2label=labels, text_column="My Text", **settings)
    texts = [word * count for word in ("a", "hello ", "Z?") for count in (1, 4, 9)]
    rows = [{"My Text": text, "a": "card"} for text in texts]
    prompt = "Label {{ my_text }} as one of {{ labels }}"
    task = write_task(rows, prompt=prompt, answer="label", labels=list(labels.values()))
    predictions = import_module("transformers").pipeline("text-classification", "model")(texts)

    summary = harness.run(task, backend="hf", model="model")

    for record, prediction in zip(harness.export(summary.run), predictions, strict=True):
        assert record["answer"] == prediction["label"]
        assert record["metadata"]["probability"] == pytest.approx(prediction["score"], abs=1e-4)


def test_classifier_refuses_a_prompt_with_instructions():
    save_tiny_model("bert", "AutoModelForSequenceClassification", id2label={0: "no", 1: "yes"})
    rows = [{"q": "Fine", "a": "yes"}, {"q": "Bad", "a": "no"}]
    task = write_task(rows, prompt="{{ q }} Reply with one of {{ labels }}", answer="label")

    with pytest.raises(harness.InputError, match="-b column=NAME"):
        harness.run(task, backend="hf", model="model")
    assert harness.run(task, backend="hf", model="model", options={"column": "q"}).complete


@pytest.mark.parametrize("batch_size", [1, 32])
def test_real_model_gives_the_log_likelihoods_of_lm_eval(batch_size):
    lines = get_public_data("loglikelihood/smollm2-135m.jsonl").read_text().splitlines()
    references = [json.loads(line) for line in lines][:: 5 if batch_size == 1 else 1]
    requests = [
        build_request(each["context"], continuations=each["continuations"]) for each in references
    ]
    backend = HuggingFace(REAL_MODEL, dtype="float32", batch_size=batch_size)

    replies = complete_requests(backend, requests)

    for reply, reference in zip(replies, references, strict=True):
        assert reply.log_likelihoods == pytest.approx(reference["loglikelihoods"], abs=1e-3)


@pytest.mark.parametrize("method", ["generate", "loglikelihood"])
def test_real_model_answers_one_task_file_with_both_methods(method):
    rows = [{"q": "What is the capital of France?", "options": ["Berlin", "Paris"], "a": "B"}]
    task = write_task(rows, answer="choice", choices="{{ options }}", method=method)

    summary = harness.run(task, backend="hf", model=REAL_MODEL, temperature=0, max_tokens=40)

    assert summary.accuracy == 1
