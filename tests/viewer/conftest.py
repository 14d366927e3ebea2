import shutil
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

import harness


@pytest.fixture(scope="session")
def viewer_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("viewer")


@pytest.fixture(scope="module")
def viewer(viewer_directory):
    with harness.view(viewer_directory, browser=False) as viewer:
        yield viewer


@pytest.fixture
def run_directory(viewer_directory):
    """The empty directory that `viewer` serves."""
    shutil.rmtree(viewer_directory)
    viewer_directory.mkdir()
    return viewer_directory


@pytest.fixture
def request_page(viewer, run_directory):
    """Return a function that requests a path of `viewer`, with the token by default."""
    [token] = parse_qs(urlsplit(viewer.url).query)["token"]
    with httpx.Client(base_url=viewer.url.partition("?")[0], trust_env=False) as client:

        def send_request(path, method="GET", headers=None, **parameters):
            parameters.setdefault("token", token)
            return client.request(method, path, params=parameters, headers=headers)

        yield send_request


@pytest.fixture
def playwright():
    return pytest.importorskip("playwright.sync_api")


@pytest.fixture
def browser_page(playwright):
    """A Chromium page. A script error or a blocked resource fails the test."""
    errors = []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        yield page
    assert errors == []
