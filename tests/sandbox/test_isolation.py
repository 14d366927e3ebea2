"""Each kind of sandbox, against a file, a variable and a server that these tests create."""

import asyncio
import shutil
import socket
from pathlib import Path

import pytest
from helpers import write_file

import harness
from harness.sandbox.options import SandboxOptions
from harness.sandbox.runner import ExecutionStatus, ProgramRunner
from harness.sandbox.wasm import WasmSandbox

SECRET = "test-secret-value"


@pytest.fixture(params=["wasm", pytest.param("bubblewrap", marks=pytest.mark.integration)])
def kind(request):
    if request.param == "bubblewrap" and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    return request.param


def run_script(source, kind, **limits):
    runner = ProgramRunner(SandboxOptions(kind=kind, **limits))
    return asyncio.run(runner.run_sources({"script.py": source}, is_script=True))


def test_output_of_both_streams_is_returned(kind):
    execution = run_script("import sys\nprint('é')\nprint(2, file=sys.stderr)", kind)

    assert execution == (ExecutionStatus.PASSED, "é\n2\n", "")


@pytest.mark.parametrize(
    "operation", ["read_text()", "write_text('changed')", "unlink()", "chmod(0)"]
)
def test_user_file_is_inaccessible(kind, operation):
    path = write_file("secret.txt", SECRET).resolve()
    original_mode = path.stat().st_mode

    execution = run_script(f"import pathlib\nprint(pathlib.Path({str(path)!r}).{operation})", kind)

    assert SECRET not in execution.output
    assert path.read_text() == SECRET
    assert path.stat().st_mode == original_mode


def test_standard_library_is_read_only(kind):
    source = "import os\nos.open(os.__file__, os.O_WRONLY)"

    assert "Error: [Errno" in run_script(source, kind).error_message


def test_environment_is_hidden(kind, monkeypatch):
    monkeypatch.setenv("SANDBOX_TEST_SECRET", SECRET)
    # A worker from an earlier test would not have inherited the variable.
    monkeypatch.setitem(harness.sandbox.runner._SANDBOXES, "wasm", WasmSandbox())

    execution = run_script("import os\nprint(dict(os.environ))", kind)

    assert execution.status is ExecutionStatus.PASSED
    assert SECRET not in execution.output


@pytest.mark.parametrize("socket_type", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_loopback_server_is_unreachable(kind, socket_type):
    with socket.socket(type=socket_type) as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)
        is_stream = socket_type == socket.SOCK_STREAM
        if is_stream:
            server.listen()
        source = (
            f"import socket\nclient = socket.socket(socket.AF_INET, socket.{socket_type.name})\n"
            f"client.connect({server.getsockname()})\nclient.sendall(b'data')"
        )

        execution = run_script(source, kind)

        assert execution.status is ExecutionStatus.EXCEPTION
        with pytest.raises(BlockingIOError):
            server.accept() if is_stream else server.recv(1)


def test_state_does_not_survive_a_program(kind):
    first_source = "import math\nmath.pi = 3\nopen('note.txt', 'w').write('text')"
    second_source = "import math, os\nprint(math.pi > 3, os.path.exists('note.txt'))"

    assert run_script(first_source, kind).status is ExecutionStatus.PASSED
    assert run_script(second_source, kind).output == "True False\n"


@pytest.mark.parametrize("source", ["while True: pass", "import time\ntime.sleep(600)"])
def test_time_limit_ends_a_program(kind, source):
    execution = run_script(source, kind, timeout=0.5)

    assert execution.status is ExecutionStatus.TIMEOUT
    assert "sandbox.timeout=0.5" in execution.error_message


def test_memory_limit_is_settable(kind):
    source = "data = bytearray(100 * 1024**2)"

    assert run_script(source, kind, memory_mb=64).status is ExecutionStatus.MEMORY
    assert run_script(source, kind, memory_mb=256).status is ExecutionStatus.PASSED


def test_temporary_files_are_limited(kind):
    source = "file = open('large', 'wb')\nfor _ in range(80): file.write(bytes(2**20))"

    assert run_script(source, kind).status is ExecutionStatus.EXCEPTION


@pytest.mark.parametrize(
    "source",
    [
        "import os\nos.fork()",
        "import os\nos.memfd_create('memory')",
        "import subprocess, sys\nsubprocess.run([sys.executable, '-c', ''])",
    ],
)
def test_processes_and_shared_memory_are_denied(kind, source):
    assert run_script(source, kind).status is ExecutionStatus.EXCEPTION


def test_long_output_is_truncated(kind):
    execution = run_script("for _ in range(2000): print('x' * 1000)", kind)

    assert execution.status is ExecutionStatus.PASSED
    assert execution.output.endswith("[output truncated after 16,000 bytes]\n")


def test_raw_output_does_not_reach_the_terminal_or_the_next_program(kind, capfd):
    run_script("import os\nfor _ in range(2000): os.write(1, b'x\\n' * 500)", kind)

    assert capfd.readouterr().out == ""
    assert run_script("print(1)", kind).output == "1\n"


@pytest.mark.parametrize("source", ["import os\nos._exit(0)", "import os\nos.abort()"])
def test_interpreter_exit_is_a_failure(kind, source):
    assert run_script(source, kind).status is ExecutionStatus.EXCEPTION


@pytest.mark.parametrize("kind", ["bubblewrap"], indirect=True)
@pytest.mark.integration
def test_bubblewrap_runs_native_packages_and_threads(kind):
    source = (
        "import numpy, threading\n"
        "thread = threading.Thread(target=print, args=[numpy.eye(3).sum()])\n"
        "thread.start()\nthread.join()"
    )

    assert run_script(source, kind) == (ExecutionStatus.PASSED, "3.0\n", "")


def test_unavailable_sandbox_is_an_input_error(monkeypatch):
    monkeypatch.setenv("PATH", str(Path.cwd()))

    with pytest.raises(harness.InputError, match="bwrap is not on the PATH"):
        ProgramRunner(SandboxOptions(kind="bubblewrap"))
