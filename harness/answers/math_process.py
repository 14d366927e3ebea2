"""Compare expressions in a subprocess, so that the timeout works on any thread.

math-verify's own timeout is a signal, which only the main thread can receive, and a computation
such as (10^9)! cannot be interrupted in any other way than by ending its process.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from harness.errors import InputError

_TIMEOUT_SECONDS = 5.0
_WORKER_SCRIPT = Path(__file__).with_name("math_worker.py")


class MathProcess:
    """A worker process that starts on the first request, and again after each timeout."""

    def __init__(self, timeout_seconds: float = _TIMEOUT_SECONDS) -> None:
        # -P keeps this package's modules from shadowing those of the standard library.
        self._command = [sys.executable, "-P", str(_WORKER_SCRIPT), str(timeout_seconds)]
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def send_request(self, *expressions: str) -> bool:
        """Return the worker's result for `expressions`, or False if it exceeds the timeout."""
        with self._lock:
            response = b""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start_worker()
                self._write_line(json.dumps(expressions))
                response = self._read_line()
            finally:
                if not response:  # also after an interrupt, which leaves a response unread
                    self.close()
            return response.strip() == b"true"

    def close(self) -> None:
        if self._process is None:
            return
        with suppress(BrokenPipeError), self._process:
            self._process.kill()
        self._process = None

    def _start_worker(self) -> None:
        self.close()
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must not end a comparison and make its vote incorrect
        )
        if not self._read_line():
            raise InputError(
                f"the math worker failed to start. To see why, run: {' '.join(self._command)}"
            )

    def _write_line(self, line: str) -> None:
        assert self._process
        assert self._process.stdin
        self._process.stdin.write(line.encode() + b"\n")
        self._process.stdin.flush()

    def _read_line(self) -> bytes:
        assert self._process
        assert self._process.stdout
        return self._process.stdout.readline()


@lru_cache(maxsize=16384)
def compare_expressions(gold: str, vote: str) -> bool:
    """Return whether two LaTeX expressions are equal. An oversized one equals no other."""
    if not (_can_evaluate(gold) and _can_evaluate(vote)):
        return False
    return _get_shared_process(os.getpid()).send_request(gold, vote)


@lru_cache(maxsize=16384)
def _can_evaluate(expression: str) -> bool:
    """Check each expression separately, so that it causes one timeout and not one per pair."""
    return _get_shared_process(os.getpid()).send_request(expression)


@cache
def _get_shared_process(parent_pid: int) -> MathProcess:
    """Return the worker of the process `parent_pid`. A forked child must not share its pipes."""
    process = MathProcess()
    atexit.register(process.close)
    return process
