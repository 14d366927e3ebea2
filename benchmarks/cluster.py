"""Times a CPU-bound backend without Ray, and on a local cluster of two one-core nodes.

Run it without network access: .ci/loopback-only python benchmarks/cluster.py
"""

import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import harness

NODE_OPTIONS = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}


@contextmanager
def start_two_node_cluster():
    """Yield the cluster and its worker node."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    import ray
    from ray.cluster_utils import Cluster

    head_options = {**NODE_OPTIONS, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=head_options)
    try:
        worker_node = cluster.add_node(**NODE_OPTIONS)
        cluster.wait_for_nodes()
        yield cluster, worker_node
    finally:
        ray.shutdown()
        cluster.shutdown()


def sum_squares(prompt):
    return str(sum(number * number for number in range(2_000_000)))


def main():
    backend = f"{__file__}:sum_squares"
    with start_two_node_cluster() as (cluster, _), tempfile.TemporaryDirectory() as directory:
        for name, options in {"no Ray": {}, "two nodes": {"ray": cluster.address}}.items():
            run_path = Path(directory, f"{name}.db")
            start_time = time.monotonic()
            harness.run("tariff", n=8, backend=backend, out=run_path, progress=False, **options)
            print(f"{name}: {time.monotonic() - start_time:.1f} s")


if __name__ == "__main__":
    main()
