import pytest
import respx
from harness_example.backend import Acme

import harness
from harness.testing import BackendConformance, ScriptedBackend

RESPONSE_BODY = {"text": "0", "tokens_in": 7, "tokens_out": 1}
EXPECTED_ERROR_TYPES = {429: harness.RateLimited, 500: harness.Transient, 401: harness.Fatal}


@pytest.fixture
def route():
    with respx.mock:
        yield respx.post("http://localhost:8700/generate").respond(json=RESPONSE_BODY)


class TestAcme(BackendConformance):
    @pytest.fixture
    def backend(self, route):
        self.route = route
        return Acme()

    def break_backend(self, backend):
        for status_code, error_type in EXPECTED_ERROR_TYPES.items():
            self.route.respond(status_code)
            yield error_type


def test_entry_points_load_and_every_call_is_recorded(route, tmp_path):
    summary = harness.run("checked-sums", backend="acme", n=3, out=tmp_path / "run.db")

    assert route.call_count == 60
    assert summary.calls == 60
    assert summary.tokens.total == 480
    assert summary.correct == 1


def test_second_reply_is_scored(tmp_path):
    backend = ScriptedBackend(["5", "It is 0.", "8", "No, 9."])
    run_path = tmp_path / "run.db"

    summary = harness.run("checked-sums", backend=backend, params={"items": 2}, out=run_path)

    assert "A draft says: 5" in backend.requests[1].prompt
    assert summary.correct == 1.5
