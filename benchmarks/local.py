"""Times the `hf` backend beside lm-evaluation-harness, on the same model and the same prompts.

    uv run --extra hf --with lm-eval --with accelerate python benchmarks/local.py DATA_DIRECTORY

The directory holds arc/, mmlu/ and gsm8k/. Loading the model is not timed. The harness is timed
for a whole run with its run file, and lm-eval only for its model's method. On a CPU the time is
CPU time with one thread, and on a GPU it is wall time.
"""

import argparse
import gzip
import json
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from harness.backends.hf import HuggingFace
from harness.backends.plain_text import format_plain_text
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

import harness

SAMPLE_COUNT = 8
TEMPERATURE = 0.7
MAX_TOKENS = 32
STOP_SEQUENCE = "\n\n"
MMLU_SUBJECT = "high_school_geography"


@dataclass
class Workload:
    name: str
    task: str
    settings: dict


class RecordingBackend:
    """Passes requests to `backend`, and keeps them with their replies."""

    def __init__(self, backend):
        self.backend = backend
        self.exchanges = []

    def __getattr__(self, name):
        return getattr(self.backend, name)

    async def complete(self, request):
        reply = await self.backend.complete(request)
        self.exchanges.append((request, reply))
        return reply


def read_rows(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return [json.loads(line) for line in file]


def build_workloads(directory, item_counts):
    arc_count, mmlu_count, gsm8k_count = item_counts
    arc_params = {
        "data": read_rows(directory / "arc/arc_challenge.jsonl.gz")[:arc_count],
        "method": "loglikelihood",
    }
    mmlu_rows = read_rows(directory / "mmlu/test.jsonl.gz")
    first_index = [row["subject"] for row in mmlu_rows].index(MMLU_SUBJECT)
    mmlu_params = {
        "data": mmlu_rows[first_index : first_index + mmlu_count],
        "examples.data": directory / "mmlu/dev.jsonl.gz",
        "method": "loglikelihood",
    }
    gsm8k_params = {
        "data": read_rows(directory / "gsm8k/test.jsonl")[:gsm8k_count],
        "examples.data": directory / "gsm8k/train-first-200.jsonl",
        "prompt": "Question: {{ question }}\nAnswer:",
    }
    sampling = {"n": SAMPLE_COUNT, "temperature": TEMPERATURE, "max_tokens": MAX_TOKENS}
    return [
        Workload(f"ARC-Challenge, {arc_count} items", "arc-challenge", {"params": arc_params}),
        Workload(f"5-shot MMLU, {mmlu_count} items", "mmlu", {"params": mmlu_params}),
        Workload(
            f"5-shot GSM8K, {gsm8k_count} items", "gsm8k", {"params": gsm8k_params} | sampling
        ),
    ]


def measure_seconds(function, device):
    read_clock = time.process_time if device == "cpu" else time.perf_counter
    start_time = read_clock()
    result = function()
    return read_clock() - start_time, result


def run_harness(workload, backend):
    recorder = RecordingBackend(backend)
    with tempfile.TemporaryDirectory() as directory:
        harness.run(workload.task, backend=recorder, out=f"{directory}/run.db", **workload.settings)
    return recorder.exchanges


def run_lm_eval(peer, requests):
    if requests[0].continuations:
        pairs = [
            (format_plain_text(request.messages), text)
            for request in requests
            for text in request.continuations
        ]
        instances = [Instance("loglikelihood", {}, pair, 0) for pair in pairs]
        return [value for value, _ in peer.loglikelihood(instances, disable_tqdm=True)]
    options = {
        "until": [STOP_SEQUENCE],
        "do_sample": True,
        "temperature": TEMPERATURE,
        "max_gen_toks": MAX_TOKENS,
    }
    instances = [
        Instance("generate_until", {}, (format_plain_text(request.messages), options), 0)
        for request in requests
    ]
    return peer.generate_until(instances, disable_tqdm=True)


def describe_outputs(replies, peer_outputs):
    if replies[0].log_likelihoods:
        values = [value for reply in replies for value in reply.log_likelihoods]
        pairs = zip(values, peer_outputs, strict=True)
        difference = max(abs(value - peer_value) for value, peer_value in pairs)
        return f"largest difference {difference:.0e}"
    character_count = sum(len(reply.text) for reply in replies)
    return f"{character_count} characters generated against {sum(map(len, peer_outputs))}"


def compare_workload(workload, backend, peer, arguments):
    seconds, exchanges = measure_seconds(partial(run_harness, workload, backend), arguments.device)
    requests, replies = zip(*exchanges, strict=True)
    print(f"{workload.name}: harness {seconds:.2f} s", flush=True)
    for batch_size in arguments.batch_sizes:
        peer.batch_size_per_gpu = batch_size
        peer_seconds, outputs = measure_seconds(
            partial(run_lm_eval, peer, requests), arguments.device
        )
        print(
            f"  lm-eval with batch size {batch_size}: {peer_seconds:.2f} s, "
            f"{peer_seconds / seconds:.1f}x, {describe_outputs(replies, outputs)}",
            flush=True,
        )


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--item-counts", type=int, nargs=3, default=[40, 30, 2])
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 4, 16])
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    torch.set_num_threads(1)
    options = {"device": arguments.device, "dtype": arguments.dtype}
    backend = HuggingFace(arguments.model, chat_template=False, stop=(STOP_SEQUENCE,), **options)
    peer = HFLM(arguments.model, **options)
    # The first forward passes read the memory-mapped weights, which is part of loading.
    warm_up = build_workloads(arguments.data_directory, [1, 1, 1])[0]
    run_lm_eval(peer, [request for request, _ in run_harness(warm_up, backend)])
    for workload in build_workloads(arguments.data_directory, arguments.item_counts):
        compare_workload(workload, backend, peer, arguments)


if __name__ == "__main__":
    main()
