"""Who can reach the viewer, and which files it serves."""

import signal
import subprocess
from functools import partial
from urllib.parse import urlsplit

import httpx
import pytest
from helpers import HARNESS
from viewer_runs import HTML_INJECTION, create_label_run, create_number_run

import harness


def get_url(url, **options):
    return httpx.get(url, trust_env=False, **options)


@pytest.mark.parametrize(
    "path", ["/", "/sweep", "/run", "/item", "/compare", "/label", "/version", "/unknown"]
)
@pytest.mark.parametrize("token", ["", "wrong", "é"])
def test_every_path_needs_the_token(request_page, path, token):
    assert request_page(path, token=token).status_code == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_foreign_host_or_origin_is_refused(request_page, headers):
    assert request_page("/", headers=headers).status_code == 403


def test_own_origin_is_accepted_under_a_strict_policy(viewer, request_page):
    response = request_page("/", headers={"Origin": f"http://{urlsplit(viewer.url).netloc}"})
    assert response.status_code == 200
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy


def test_files_outside_the_directory_are_not_served(request_page, run_directory, tmp_path):
    outside_path = tmp_path / "outside.db"
    create_label_run(outside_path)
    (run_directory / "link.db").symlink_to(outside_path)
    (run_directory / "linked").symlink_to(tmp_path)
    relative_path = outside_path.relative_to(run_directory, walk_up=True)
    for name in (str(outside_path), str(relative_path), "link.db", "linked/outside.db"):
        assert request_page("/run", run=name).status_code == 404
    assert "no run files" in request_page("/").text


def test_viewer_of_one_run_serves_no_other():
    create_label_run("a.db")
    create_label_run("b.db")
    with harness.view("a.db", browser=False) as viewer:
        response = get_url(viewer.url, follow_redirects=True)
        assert "<h1>a.db</h1>" in response.text
        assert get_url(response.url.copy_set_param("run", "b.db")).status_code == 404


def test_markup_in_names_and_replies_is_escaped(request_page, run_directory):
    create_number_run(run_directory / "<img>.db", [f"{HTML_INJECTION} 5"], name=HTML_INJECTION)
    create_number_run(run_directory / "b.db", ["4"])
    responses = [
        request_page("/"),
        request_page("/run", run="<img>.db", search=HTML_INJECTION, gold=HTML_INJECTION),
        request_page("/item", run="<img>.db", id="0"),
        request_page("/item", run="<img>.db", id=HTML_INJECTION),
        request_page("/compare", base="<img>.db", new="b.db"),
    ]
    for response in responses:
        assert "&lt;img" in response.text
        assert "<img" not in response.text


def test_browser_gets_a_single_use_address_without_the_token(monkeypatch, tmp_path):
    opened_urls = []
    monkeypatch.setattr("webbrowser.open", opened_urls.append)
    with harness.view(tmp_path) as viewer:
        [launch_url] = opened_urls
        assert viewer.url.partition("token=")[2] not in launch_url
        assert get_url(launch_url).headers["Location"] == viewer.url
        assert get_url(launch_url).status_code == 403


def test_missing_path_and_occupied_port_are_input_errors(cli, viewer):
    assert cli("view missing --no-browser").code == 2
    result = cli(f"view . --no-browser --port {urlsplit(viewer.url).port}")
    assert result.code == 2
    assert "--port 0" in result.err


def test_command_prints_its_loopback_address_first_and_stops_on_interrupt():
    command = [*HARNESS, "view", ".", "--port", "0", "--no-browser"]
    # A shell's background job ignores SIGINT, and its children would inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, preexec_fn=restore_sigint
    ) as process:
        try:
            url = process.stdout.readline().strip()
            assert urlsplit(url).hostname == "127.0.0.1"
            assert get_url(url).status_code == 200
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130
