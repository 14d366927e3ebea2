"""The labelling page and its CSV file."""

import html
import re

import pytest
from helpers import write_task
from viewer_runs import create_agent_run

import harness
from harness.testing import ScriptedBackend

ITEM_IDS = ["=1+1", "007", "a,b", "d", "e"]


@pytest.fixture
def run_path(run_directory):
    """A run whose judge passes every reply."""
    rows = [{"id": item_id, "q": "question", "a": "gold"} for item_id in ITEM_IDS]
    task_path = write_task(rows, answer="judge", judge={"rubric": "The reply is correct."})
    return harness.run(
        task_path,
        backend=ScriptedBackend(lambda request: "the model's text"),
        judge={"backend": ScriptedBackend(lambda request: "VERDICT: PASS")},
        out=run_directory / "a.db",
    ).run


def get_shown_item_id(response):
    return html.unescape(re.search("<h2>Item (.*)</h2>", response.text)[1])


def test_labels_follow_the_random_draw_and_calibrate_reads_them(
    request_page, run_path, run_directory
):
    run_bytes = (run_directory / "a.db").read_bytes()
    shown_ids = []
    for label in ("pass", "fail", "pass", "fail", "pass"):
        response = request_page("/label", run="a.db")
        assert "the model&#39;s text" in response.text
        assert "VERDICT" not in response.text
        shown_ids.append(get_shown_item_id(response))
        assert (
            request_page("/label", "POST", run="a.db", id=shown_ids[-1], label=label).status_code
            == 303
        )
    assert shown_ids == [record["id"] for record in harness.export(run_path, sample=5)]
    labels_path = run_directory / "a.labels.csv"
    assert "'=1+1," in labels_path.read_text()
    calibration = harness.calibrate(run_path, labels_path)
    assert calibration.agreement == pytest.approx(0.6)
    page = request_page("/label", run="a.db").text
    assert f"<b>{calibration.corrected_accuracy:.1%}</b> 95% interval" in page
    assert "no further item" in page
    assert (run_directory / "a.db").read_bytes() == run_bytes


def test_relabelling_keeps_other_rows_and_columns(request_page, run_path, run_directory):
    labels_path = run_directory / "a.labels.csv"
    labels_path.write_text("id,label,note\nd,pass,unsure\ne,yes,\n")
    request_page("/label", "POST", run="a.db", id="d", label="fail")
    request_page("/label", "POST", run="a.db", id="007", label="pass")
    lines = labels_path.read_text("utf-8-sig").splitlines()
    assert lines == ["id,label,note", "d,fail,unsure", "e,yes,", "007,pass,"]


@pytest.mark.parametrize(
    ("changes", "expected_status"),
    [
        ({"token": ""}, 403),
        ({"headers": {"Origin": "http://other.test"}}, 403),
        ({"id": "unknown"}, 404),
        ({"label": "maybe"}, 400),
        ({"scorer": "../unknown"}, 400),
    ],
)
def test_invalid_request_writes_nothing(
    request_page, run_path, run_directory, changes, expected_status
):
    parameters = {"run": "a.db", "id": "d", "label": "pass"} | changes
    assert request_page("/label", "POST", **parameters).status_code == expected_status
    assert [path.name for path in run_directory.iterdir()] == ["a.db"]


@pytest.mark.parametrize("content", [b"id;label\nd;pass\n", b"id,label\nd,pass,x\n", b"\xff\xfe"])
def test_unreadable_label_file_is_not_overwritten(request_page, run_path, run_directory, content):
    labels_path = run_directory / "a.labels.csv"
    labels_path.write_bytes(content)
    assert request_page("/label", "POST", run="a.db", id="e", label="pass").status_code == 400
    assert labels_path.read_bytes() == content


def test_label_file_that_is_a_link_is_refused(request_page, run_path, run_directory, tmp_path):
    (run_directory / "a.labels.csv").symlink_to(tmp_path / "outside.csv")
    assert "symbolic link" in request_page("/label", run="a.db").text


def test_named_scorer_has_its_own_file_and_a_hidden_explanation(request_page, run_directory):
    create_agent_run(run_directory / "a.db")
    assert "politeness explanation" not in request_page("/label", run="a.db", scorer="polite").text
    request_page("/label", "POST", run="a.db", scorer="polite", id="first", label="pass")
    assert [path.name for path in run_directory.glob("*.csv")] == ["a.polite.labels.csv"]
