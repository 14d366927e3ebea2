"""Times how long Chromium takes to open a large report, and updates the docs' screenshots.

Usage: uv run --with playwright python benchmarks/report.py
"""

import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import harness

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
VIEWPORT = {"width": 1200, "height": 900}
ITEM_COUNTS = (10_000, 60)  # the screenshot shows the last report
SAMPLE_COUNT = 9


def write_report(output_directory, item_count):
    run_path = Path(output_directory, str(item_count), "tariff.db")
    params = {"items": item_count}
    harness.run("tariff", n=SAMPLE_COUNT, params=params, out=run_path, progress=False)
    return harness.report(run_path, out=run_path.with_suffix(".html"))


def capture_viewer(page, run_directory):
    harness.run("notes", limit=200, price="1,4", out=run_directory / "notes.db", progress=False)
    with harness.view(run_directory, browser=False) as viewer:
        page.goto(viewer.url)
        with page.expect_navigation():
            page.get_by_role("link", name="notes.db").click()
        page.screenshot(path=DOCS_DIRECTORY / "viewer.png")


def main():
    with tempfile.TemporaryDirectory() as output_directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=VIEWPORT)
        for item_count in ITEM_COUNTS:
            report_path = write_report(output_directory, item_count)
            start_time = time.monotonic()
            page.goto(report_path.as_uri())
            page.wait_for_selector("#item-list details")
            print(f"{item_count:,} items x {SAMPLE_COUNT}: {time.monotonic() - start_time:.2f} s")
        page.screenshot(path=DOCS_DIRECTORY / "report.png")
        capture_viewer(page, Path(output_directory, "runs"))


if __name__ == "__main__":
    main()
