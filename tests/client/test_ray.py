import socket
import threading
import time
from pathlib import Path

import pytest
from cluster import start_two_node_cluster
from helpers import read_answers, write_file

import harness

pytestmark = pytest.mark.integration

SLOW_SIMULATOR = """
import asyncio, os, pathlib
from harness.backends.simulator import Simulator

class Slow(Simulator):
    async def complete(self, request):
        pathlib.Path(__file__).with_name(f"node-{os.getpid()}").touch()
        await asyncio.sleep(0.05)
        return await super().complete(request)
"""


@pytest.fixture
def cluster():
    pytest.importorskip("ray")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Ray is started only where there is no network: use .ci/loopback-only")
    with start_two_node_cluster() as nodes:
        yield nodes


def test_cluster_answers_equal_local_answers_after_a_node_failure(cli, cluster):
    cluster, worker_node = cluster
    local = harness.run("tariff", n=9)
    remote = cli(f"run tariff -n 9 --json --ray {cluster.address}").json
    assert read_answers(remote["run"]) == read_answers(local.run)
    assert remote["simulated"]
    assert remote["calls"] == local.calls
    assert "capacity for 0" in cli(f"run tariff --ray {cluster.address} --ray-gpus 1").err

    def remove_node_when_both_are_active():
        deadline = time.monotonic() + 60
        while len(list(Path().glob("node-*"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.05)
        time.sleep(1)
        cluster.remove_node(worker_node, allow_graceful=False)

    write_file("slow.py", SLOW_SIMULATOR)
    removal_thread = threading.Thread(target=remove_node_when_both_are_active)
    removal_thread.start()
    summary = harness.run("tariff", n=9, backend="slow.py:Slow", ray=cluster.address, concurrency=4)
    removal_thread.join()
    assert read_answers(summary.run) == read_answers(local.run)
    assert summary.calls_without_usage > 0  # the removed node had calls in flight
