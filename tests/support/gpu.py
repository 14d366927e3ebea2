"""Limits the memory of a CUDA device, to cause real out-of-memory errors."""

import gc
from contextlib import contextmanager

import pytest


@contextmanager
def limit_gpu_memory(megabytes):
    """Let torch allocate only `megabytes` more. Skip the test if there is no CUDA device."""
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    gc.collect()
    torch.cuda.empty_cache()
    limit = torch.cuda.memory_reserved() + megabytes * 10**6
    _, total_memory = torch.cuda.mem_get_info()
    torch.cuda.set_per_process_memory_fraction(limit / total_memory)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
