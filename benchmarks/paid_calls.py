"""Measures rate limiting, concurrency, and recovery from kills, faults and permanent errors.

Usage: python benchmarks/paid_calls.py [pacing] [concurrency] [kills] [faults] [stops]

`pacing` runs in simulated time. The others run against the mock server in real time.
"""

import asyncio
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from limiters import LIMITERS
from server import FAULTS, mock_server, write_sums
from simulated_time import simulate_time

import harness

HARNESS = [sys.executable, "-m", "harness"]
IDEAL_SECONDS = 30
LATENCY_SECONDS = 0.05
REJECTION_LATENCY_SECONDS = 0.002
MEAN_TOKENS_PER_CALL = 15
# For each scenario: the factor on the limit after half of the calls, and whether it counts tokens.
PACING_SCENARIOS = {
    "steady": (1, False),
    "on tokens": (1, True),
    "halves midway": (0.5, False),
    "doubles midway": (2, False),
}
KILL_ITEM_COUNT = 60
KILL_CONCURRENCY = 16
SAMPLE_COUNT = 3
FAULT_SHARE = 0.2


class RateLimitedBackend:
    """Rejects calls above a limit that it does not announce, with a rounded-up Retry-After."""

    def __init__(self, limiter, counts_tokens, change_after, rate_factor):
        self.limiter = limiter
        self.counts_tokens = counts_tokens
        self.change_after = change_after
        self.rate_factor = rate_factor
        self.accepted_count = 0

    async def complete(self, request):
        usage = harness.Usage(input=5, output=5 + int(request.item) * 7 % 11)
        amount = usage.input + usage.output if self.counts_tokens else 1
        if delay := self.limiter.try_acquire(time.monotonic(), amount):
            await asyncio.sleep(REJECTION_LATENCY_SECONDS)
            limits = harness.Limits(retry_after=int(delay) + 1)
            raise harness.RateLimited("rate limit exceeded", harness.Usage(), limits)
        self.accepted_count += 1
        if self.accepted_count == self.change_after:
            self.limiter.rate *= self.rate_factor
        await asyncio.sleep(LATENCY_SECONDS)
        return harness.Reply(text="0", usage=usage)


def simulate_pacing(limiter_name, rate, rate_factor, counts_tokens):
    """Return a run's duration relative to the ideal, and its share of rate-limited calls."""
    call_count = round(2 * rate * IDEAL_SECONDS / (1 + 1 / rate_factor))
    limiter = LIMITERS[limiter_name](rate * MEAN_TOKENS_PER_CALL if counts_tokens else rate)
    backend = RateLimitedBackend(limiter, counts_tokens, call_count // 2, rate_factor)
    random.seed(0)  # the jitter of retries
    with tempfile.TemporaryDirectory() as directory, simulate_time() as clock:
        task_path = write_sums(Path(directory), call_count)
        run_path = Path(directory, "run.db")
        summary = harness.run(task_path, backend=backend, out=run_path, progress=False)
    if summary.samples.voted != call_count:
        raise RuntimeError(f"only {summary.samples.voted} of {call_count} calls were answered")
    return clock.now / IDEAL_SECONDS, summary.rate_limited / summary.calls


def measure_pacing():
    print(f"| calls per second | limiter | {' | '.join(PACING_SCENARIOS)} |")
    for rate in (20, 100, 500):
        for limiter_name in LIMITERS:
            cells = []
            for scenario in PACING_SCENARIOS.values():
                time_ratio, rejected_share = simulate_pacing(limiter_name, rate, *scenario)
                cells.append(f"{time_ratio:.2f}x, {rejected_share:.1%}")
            print(f"| {rate} | {limiter_name} | {' | '.join(cells)} |", flush=True)


def time_command_line_run(server, item_count):
    """Return the finished process and its duration in seconds."""
    with tempfile.TemporaryDirectory() as directory:
        task_path = write_sums(Path(directory), item_count)
        command = [*HARNESS, "run", task_path, *server.flags, "--json"]
        start_time = time.monotonic()
        process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
        return process, time.monotonic() - start_time


def measure_concurrency():
    for slot_count, item_count in ((1, 100), (16, 1600), (10_000, 10_000)):
        with mock_server(latency=0.1, slot_count=slot_count) as server:
            _, seconds = time_command_line_run(server, item_count)
            max_in_flight = server.fetch_counters()["max_in_flight"]
        print(f"{slot_count} slots: {item_count / seconds:.0f} calls/s, {max_in_flight} in flight")


def read_votes(run_path):
    return [item["votes"] for item in harness.export(run_path)]


def kill_run(server, task_path, run_path, call_count):
    """Start a run, and kill it once the server has counted `call_count` calls in total."""
    flags = ["-n", str(SAMPLE_COUNT), "--concurrency", str(KILL_CONCURRENCY), "--out", run_path]
    command = [*HARNESS, "run", task_path, *server.flags, *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while server.fetch_counters()["calls"] < call_count and process.poll() is None:
            time.sleep(0.001)
        process.kill()


def kill_and_resume(directory, kills, seed):
    """Kill `kills` runs at random calls, resume them, and compare them with a complete run."""
    generator = random.Random(seed)
    task_path = write_sums(directory, KILL_ITEM_COUNT)
    calls_per_run = KILL_ITEM_COUNT * SAMPLE_COUNT
    mismatch_count = 0
    max_repeated_calls = 0
    with mock_server(latency=0.005) as server:
        reference_path = directory / "reference.db"
        harness.run(task_path, n=SAMPLE_COUNT, out=reference_path, **server.settings)
        expected_votes = read_votes(reference_path)
        for index in range(kills):
            run_path = directory / f"{index}.db"
            initial_count = server.fetch_counters()["calls"]
            kill_offset = generator.randrange(1, calls_per_run - 10)
            kill_run(server, task_path, run_path, initial_count + kill_offset)
            harness.resume(run_path)
            mismatch_count += read_votes(run_path) != expected_votes
            repeated_calls = server.fetch_counters()["calls"] - initial_count - calls_per_run
            max_repeated_calls = max(max_repeated_calls, repeated_calls)
    return {
        "runs that differ": mismatch_count,
        "most paid twice in a kill": max_repeated_calls,
        "concurrency": KILL_CONCURRENCY,
    }


def measure_kills():
    with tempfile.TemporaryDirectory() as directory:
        print(kill_and_resume(Path(directory), kills=100, seed=0))


class ServerRun(NamedTuple):
    votes: list
    summary: harness.Summary
    server_counters: dict


def run_with_faults(directory, item_count, fault_share, faults=FAULTS, **settings):
    task_path = write_sums(directory, item_count)
    run_path = directory / f"{fault_share}.db"
    with mock_server(fault_share=fault_share, faults=faults) as server:
        settings |= server.settings
        summary = harness.run(task_path, n=SAMPLE_COUNT, out=run_path, **settings)
        return ServerRun(read_votes(run_path), summary, server.fetch_counters())


def measure_faults():
    with tempfile.TemporaryDirectory() as directory:
        clean = run_with_faults(Path(directory), 1000, 0, concurrency=64)
        faulty = run_with_faults(Path(directory), 1000, FAULT_SHARE, timeout=1, concurrency=64)
    print(f"same votes: {clean.votes == faulty.votes}")
    print(f"harness: {faulty.summary.calls} calls, {faulty.summary.tokens}")
    print(f"server: {dict(faulty.server_counters)}")


def measure_stops():
    responses = {
        "wrong key": (401, {}),
        "empty account": (429, {"error": {"type": "insufficient_quota"}}),
        "always 500": (500, {}),
        "unreachable": None,
    }
    for name, response in responses.items():
        with mock_server(fixed_response=response) as server:
            if response is None:
                server.process.kill()
            process, seconds = time_command_line_run(server, 1000)
        print(f"{name}: exit {process.returncode} in {seconds:.1f} s: {process.stderr}")


MEASUREMENTS = {
    "pacing": measure_pacing,
    "concurrency": measure_concurrency,
    "kills": measure_kills,
    "faults": measure_faults,
    "stops": measure_stops,
}

if __name__ == "__main__":
    for measurement_name in sys.argv[1:] or MEASUREMENTS:
        MEASUREMENTS[measurement_name]()
