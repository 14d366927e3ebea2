"""Each view in Chromium, from the keyboard."""

import pytest
from viewer_runs import (
    HTML_INJECTION,
    create_agent_run,
    create_classification_run,
    create_label_run,
    create_number_run,
)

import harness

pytestmark = pytest.mark.integration


@pytest.fixture
def runs(run_directory):
    """Create the runs before Playwright starts its event loop."""
    create_label_run(run_directory / "votes.db")
    create_agent_run(run_directory / "agent.db")
    create_classification_run(run_directory / "classes.db")
    create_number_run(run_directory / "base.db", ["The sum is 4", "4"])
    create_number_run(run_directory / "new.db", ["The total is 5", "4"])


@pytest.fixture
def page(runs, viewer, browser_page):
    browser_page.goto(viewer.url)
    return browser_page


def press_and_wait_for_page(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def open_link(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).click()


def test_keyboard_goes_from_a_search_through_its_items_and_back(playwright, page):
    open_link(page, "votes.db")
    page.keyboard.press("/")
    page.keyboard.type("b")
    press_and_wait_for_page(page, "Enter")
    playwright.expect(page.locator("#match-count")).to_contain_text("2 of 4 items")
    page.keyboard.press("j")
    press_and_wait_for_page(page, "Enter")
    assert page.title() == "Item 1"
    assert page.evaluate("[...CSS.highlights.get('search')].map(String)").count("b") >= 2
    press_and_wait_for_page(page, "n")
    assert page.title() == "Item 2"
    assert page.get_by_text("Next item").count() == 0
    press_and_wait_for_page(page, "u")
    assert page.locator("[name=search]").input_value() == "b"
    playwright.expect(page.locator("[data-row]:focus")).to_have_text("2")
    press_and_wait_for_page(page, "r")
    assert page.title() == "Runs"


def test_transcript_hides_reasoning_shows_images_and_fetches_nothing(playwright, page, viewer):
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    open_link(page, "agent.db")
    open_link(page, "first")
    playwright.expect(page.get_by_text("I need the tool")).to_be_hidden()
    page.get_by_text("reasoning", exact=True).press("Enter")
    playwright.expect(page.get_by_text("I need the tool")).to_be_visible()
    playwright.expect(page.get_by_text("Let me check")).to_contain_text(HTML_INJECTION)
    assert page.locator("img").evaluate("image => image.naturalWidth") == 1
    assert page.title() == "Item first"
    assert all(url.startswith(viewer.url.partition("?")[0]) for url in requested_urls)


def test_keys_toggle_the_wrong_items_the_details_and_the_key_list(playwright, page):
    open_link(page, "votes.db")
    for expected_count in (3, 4):
        press_and_wait_for_page(page, "w")
        playwright.expect(page.locator("[data-row]")).to_have_count(expected_count)
    page.keyboard.press("e")
    playwright.expect(page.locator("details:not([open])")).to_have_count(0)
    page.keyboard.press("?")
    playwright.expect(page.locator("#key-help")).to_be_visible()


def test_confusion_cell_opens_its_items(page):
    open_link(page, "classes.db")
    with page.expect_navigation():
        page.locator("#confusion .wrong a").click()
    assert page.locator("#item-table [data-row]").all_inner_texts() == ["0", "2"]


def test_comparison_of_the_two_latest_runs(page):
    with page.expect_navigation():
        page.get_by_role("button", name="Compare").press("Enter")
    assert page.locator("ins").all_inner_texts() == ["total ", "5"]
    press_and_wait_for_page(page, "s")
    assert page.locator("ins").all_inner_texts() == ["sum ", "4"]


def test_pages_update_without_a_reload(playwright, page, run_directory):
    harness.run("tariff", max_calls=5, out=run_directory / "live.db")
    playwright.expect(page.get_by_text("of 60 items finished")).to_be_visible(timeout=30_000)
    open_link(page, "live.db")
    page.get_by_text("All metrics").click()
    page.fill("[name=search]", "unsent text")
    harness.resume(run_directory / "live.db", max_calls=100)
    playwright.expect(page.locator(".cards")).to_contain_text("78.3%", timeout=30_000)
    assert page.locator("#overview details[open]").count() == 1
    assert page.locator("[name=search]").input_value() == "unsent text"


def test_pages_fit_a_narrow_window_in_both_color_schemes(page):
    page.set_viewport_size({"width": 360, "height": 700})
    backgrounds = set()
    for link_name in ("accuracy", "votes.db", "1"):
        open_link(page, link_name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for color_scheme in ("light", "dark"):
        page.emulate_media(color_scheme=color_scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_labelling_from_the_keyboard(playwright, page, run_directory):
    open_link(page, "votes.db")
    for key in "lpffbp":
        press_and_wait_for_page(page, key)
    rows = (run_directory / "votes.labels.csv").read_text().splitlines()[1:]
    assert [row.split(",")[1] for row in rows] == ["pass", "fail", "pass"]
    playwright.expect(page.locator("#estimate")).to_contain_text("Corrected accuracy")


def test_sweep_opens_its_leaderboard(playwright, page, run_directory):
    harness.sweep(["tariff", "notes"], n=[1, 3], limit=5, out=run_directory / "sweep")
    page.reload()
    with page.expect_navigation():
        page.locator("#sweeps a").click()
    playwright.expect(page.locator("#leaderboard circle:visible")).to_have_count(2)
