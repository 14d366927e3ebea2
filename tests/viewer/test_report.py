"""The HTML report, as a file and in a browser."""

import re
from pathlib import Path

import pytest
from helpers import VoteTableTask
from viewer_runs import HTML_INJECTION, create_early_stopped_run

import harness


def create_run_with_markup(item_count=3):
    """Item 0 is wrong. Its replies, a label and the run file's name contain HTML."""
    correct_items = [["a", "a", f"reply {index}"] for index in range(1, item_count)]
    task = VoteTableTask([[HTML_INJECTION] * 3, *correct_items])
    task.labels = ["a", HTML_INJECTION]
    return task.run(out="<b>run.db").run


def render_report(*runs):
    return harness.report(*runs, out="report.html").read_text()


def test_markup_in_replies_labels_and_file_names_is_escaped(cli):
    run_path = create_run_with_markup()
    assert cli("report --out output/report.html", run_path, f"{run_path}@1").code == 0
    page = Path("output/report.html").read_text()
    assert "<img" not in page
    assert "<b>run" not in page
    assert page.count("<script") == 2


def test_report_has_charts_and_compares_each_run_with_the_first():
    run_path = create_run_with_markup()
    page = render_report(run_path, f"{run_path}@1")
    assert "Accuracy against samples" in page
    assert "Accuracy against cost" in page
    assert "confusion matrix" in page.lower()
    assert "McNemar" in page


@pytest.mark.parametrize(
    ("votes", "settings", "expected_card"),
    [
        ("ab", {}, "<dt>Tokens per correct answer</dt><dd><b>30</b>"),
        ("ab", {"price": "1000,2000"}, "<dt>Cost per correct answer</dt><dd><b>$0.0400</b>"),
        ("bb", {}, "<b>-</b> no answer is correct"),
    ],
)
def test_cost_card(votes, settings, expected_card):
    summary = VoteTableTask([[vote] for vote in votes]).run(**settings)
    assert expected_card in render_report(summary.run)


def test_accuracy_card_says_when_items_are_missing():
    summary = VoteTableTask([["a"]] * 4).run(max_calls=3, max_missing=0.25)
    assert "<dt>Accuracy of the finished items</dt><dd><b>100.0%" in render_report(summary.run)


def test_cards_show_latency_and_reused_calls():
    def answer(prompt):
        return "a"

    earlier_run = harness.run(VoteTableTask([["a"]] * 2), backend=answer)
    summary = harness.run(VoteTableTask([["a"]] * 3), backend=answer, reuse=earlier_run.run)
    page = render_report(summary.run)
    assert "<b>3</b> for 3 items; 2 reused" in page
    assert re.search(r"Median latency</dt><dd><b>[\d.]+ m?s</b> p95 .*, p99 ", page)


def test_sweep_directory_gets_a_leaderboard_and_comparisons_within_each_task(cli, tmp_path):
    assert (
        cli("sweep tariff notes --limit 5 --repeats 2 -n 1,3 --out", tmp_path / "sweep").code == 0
    )
    page = render_report(tmp_path / "sweep")
    assert "Leaderboard" in page
    assert "on notes" in page
    assert page.count('class="dot ') == 2
    assert page.count("McNemar") == 2
    assert "cannot be compared" not in page
    assert str(tmp_path) not in page


def test_report_does_not_overwrite_a_run_file(cli):
    run_path = create_run_with_markup()
    cli("report", run_path, "--out", run_path).assert_input_error(".html")
    assert harness.show(run_path).items == 3


def test_report_shows_learning_curves_and_incomplete_runs_without_directories(tmp_path):
    experiment = harness.run("pretraining")
    incomplete_run = harness.run("tariff", max_calls=5, out=tmp_path / "my run.db")
    page = render_report(experiment.run, harness.run("tariff", limit=2).run, incomplete_run.run)
    assert "Learning curves" in page
    assert "harness resume &#x27;my run.db&#x27;" in page
    assert "cannot be compared with" in page
    assert str(tmp_path) not in page


def test_report_lists_unused_items(tmp_path):
    summary = create_early_stopped_run(tmp_path / "a.db")
    assert render_report(summary.run).count(',"unused"]') == 200 - summary.early_stop.items


def test_report_omits_the_directory_of_the_base_run(tmp_path):
    base = harness.run("tariff", limit=3, out=tmp_path / "base.db")
    page = render_report(harness.run("tariff", limit=3, against=base.run).run)
    assert "Compared with base.db" in page
    assert str(tmp_path) not in page


def open_report(browser_page, item_count):
    report_path = harness.report(create_run_with_markup(item_count), out="report.html")
    report_url = report_path.resolve().as_uri()
    browser_page.goto(report_url)
    return report_url


@pytest.mark.integration
def test_search_by_keyboard_shows_replies_as_text(playwright, browser_page):
    requested_urls = []
    browser_page.on("request", lambda request: requested_urls.append(request.url))
    report_url = open_report(browser_page, item_count=10_000)
    match_count = playwright.expect(browser_page.locator("#match-count"))
    match_count.to_have_text("10,000 of 10,000 items")
    searches = [("reply 9876", "9876", "reply 9876"), ("onerror", "img", HTML_INJECTION)]
    for query, expected_row, expected_reply in searches:
        browser_page.fill("#search-input", query)
        match_count.to_have_text("1 of 10,000 items")
        playwright.expect(browser_page.locator("#item-list summary")).to_contain_text(expected_row)
        browser_page.keyboard.press("Tab")
        browser_page.keyboard.press("Enter")
        playwright.expect(browser_page.locator("#item-list pre").last).to_have_text(expected_reply)
    assert browser_page.locator("img").count() == 0
    assert browser_page.title() != "injected"
    assert requested_urls == [report_url]


@pytest.mark.integration
def test_outcome_filter_and_pagination(playwright, browser_page):
    open_report(browser_page, item_count=150)
    rows = playwright.expect(browser_page.locator("#item-list details"))
    rows.to_have_count(100)
    browser_page.click("#show-more")
    rows.to_have_count(150)
    for outcome, row_count in [("wrong", 1), ("unsolved", 0), ("systematic", 1), ("correct", 100)]:
        browser_page.select_option("#outcome-filter", outcome)
        rows.to_have_count(row_count)


@pytest.mark.integration
def test_page_follows_the_color_scheme(browser_page):
    open_report(browser_page, item_count=3)
    backgrounds = set()
    for color_scheme in ("light", "dark"):
        browser_page.emulate_media(color_scheme=color_scheme)
        backgrounds.add(browser_page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2
