"""The default sandbox: CPython compiled to WebAssembly, from `pyeryx` (the `code` extra).

Programs run in reusable worker processes, not in this process, because the runtime aborts its
process on a stack overflow and lets a program write to that process's standard streams.
"""

import atexit
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from queue import Empty, LifoQueue

import platformdirs

from harness.errors import import_extra
from harness.sandbox.options import SandboxOptions
from harness.sandbox.protocol import (
    MAX_RAW_OUTPUT_BYTES,
    MAX_TEMPORARY_FILE_BYTES,
    SandboxError,
    ScriptResult,
)

_WORKER_PATH = Path(__file__).with_name("wasm_worker.py")

# The runtime's native stack overflows after about 250 nested calls through C functions. The C
# version of `lru_cache` makes one per level, so memoised recursion needs the Python version.
_PRELUDE = """\
import functools, os
def create_python_cache(*arguments):
    import sys
    sys.modules["_functools"] = None
    del sys.modules["functools"]
    import functools as python_functools
    functools._lru_cache_wrapper = python_functools._lru_cache_wrapper
    return functools._lru_cache_wrapper(*arguments)
functools._lru_cache_wrapper = create_python_cache
os.chdir("/data")
"""


class WasmSandbox:
    def __init__(self) -> None:
        self._idle_workers: LifoQueue[_Worker] = LifoQueue()
        atexit.register(self._stop_idle_workers)

    def execute_script(self, script: str, options: SandboxOptions) -> ScriptResult:
        import_extra("eryx", "code")  # the worker cannot report its own import error
        try:
            worker = self._idle_workers.get_nowait()
        except Empty:
            worker = _Worker()
        result = worker.execute_script(_PRELUDE + script, options)
        if worker.is_running:
            self._idle_workers.put(worker)
        return result

    def _stop_idle_workers(self) -> None:
        while not self._idle_workers.empty():
            self._idle_workers.get().stop_process()


class _Worker:
    """A `wasm_worker.py` process, which answers each line of JSON with a line of JSON."""

    def __init__(self) -> None:
        # The runtime unpacks native code into the temporary directory and reuses it later, so
        # that directory must not be shared with other users.
        cache_directory = platformdirs.user_cache_path("harness") / "wasm"
        cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        temp_variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(cache_directory))
        self._process = subprocess.Popen(
            [sys.executable, "-P", _WORKER_PATH],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | temp_variables | {"RUST_BACKTRACE": "0"},
            encoding="ascii",
            start_new_session=True,  # Ctrl-C must not end a program that is being scored
        )

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    def execute_script(self, script: str, options: SandboxOptions) -> ScriptResult:
        assert self._process.stdout
        request = {
            "script": script,
            "timeout": options.timeout,
            "max_memory_bytes": options.memory_bytes,
            "max_file_bytes": MAX_TEMPORARY_FILE_BYTES,
            "max_output_bytes": MAX_RAW_OUTPUT_BYTES,
        }
        with suppress(OSError):  # a worker that has exited is detected by its missing response
            print(json.dumps(request), file=self._process.stdin, flush=True)
        response_line = self._process.stdout.readline()
        if not response_line.endswith("\n"):
            self.stop_process()
            raise SandboxError(
                f"the WebAssembly runtime exited with code {self._process.returncode}. The usual "
                "cause is deep recursion through a built-in function, which needs "
                "sandbox.kind=bubblewrap"
            )
        response = json.loads(response_line)
        if response["must_stop"]:
            self.stop_process()
        return ScriptResult(response["output"], response["timed_out"])

    def stop_process(self) -> None:
        with suppress(OSError), self._process:
            self._process.kill()
        self._process.wait()
