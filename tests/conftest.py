import json
import os
import socket
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from harness.cli.main import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_test(request, tmp_path, tmp_path_factory, monkeypatch):
    """Each test has an empty directory, no keys, and unless it is marked, only loopback access."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.getbasetemp() / "config"))
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    if request.node.get_closest_marker("integration"):
        return
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    get_address_info = socket.getaddrinfo

    def resolve_loopback_only(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            pytest.exit(f"a test tried to reach {host}", returncode=1)
        return get_address_info(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr("harness.client.retries.compute_backoff", lambda failure_count: 0.001)


@dataclass
class CommandResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def assert_input_error(self, *expected_texts):
        assert self.code == 2, self
        assert "error: " in self.err
        assert "Traceback" not in self.err
        for text in expected_texts:
            assert text in self.err


@pytest.fixture
def cli(capsys):
    """Run the command line. `command` is split at spaces, and each of `arguments` is not."""

    def run_command(command, *arguments):
        code = main([*command.split(), *map(str, arguments)])
        return CommandResult(code, *capsys.readouterr())

    return run_command
