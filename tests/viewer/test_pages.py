"""The viewer's pages, over HTTP."""

import html
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from helpers import ROOT
from viewer_runs import (
    EMBEDDED_IMAGE_URL,
    REMOTE_IMAGE_URL,
    AgentBackend,
    AgentTask,
    create_agent_run,
    create_classification_run,
    create_early_stopped_run,
    create_label_run,
    create_number_run,
)

import harness


def list_row_names(response):
    assert response.status_code == 200, response.text
    return re.findall(r"<a data-row [^>]*>(.*?)</a>", response.text)


def get_main_text(response):
    assert response.status_code == 200, response.text
    main_html = re.search(r"<main.*</main>", response.text, re.DOTALL)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main_html)).split())


def test_run_list_is_sortable_and_shows_unreadable_files(request_page, run_directory):
    create_number_run(run_directory / "a.db", ["4", "4"], name="best")
    create_number_run(run_directory / "sweep/b.db", ["4", "5"])
    (run_directory / "broken.db").write_text("not a database")
    assert list_row_names(request_page("/")) == ["sweep/b.db", "best", "broken.db"]
    assert list_row_names(request_page("/", sort="accuracy")) == ["best", "sweep/b.db", "broken.db"]
    assert "50.0% 9.5% to 90.5%" in get_main_text(request_page("/"))


def test_sweep_page_has_the_leaderboard_and_links_to_the_runs(cli, request_page, run_directory):
    cli("sweep tariff notes --limit 3 -n 1,3 --out", run_directory)
    [sweep_id] = re.findall(r'href="/sweep\?id=(\w+)', request_page("/").text)
    response = request_page("/sweep", id=sweep_id)
    assert "on tariff on notes" in get_main_text(response)
    assert len(list_row_names(response)) == 2
    assert request_page("/sweep", id="unknown").status_code == 404


def test_item_filters(request_page, run_directory):
    create_label_run(run_directory / "a.db")
    cases = [
        ({}, "0123"),
        ({"result": "correct"}, "0"),
        ({"result": "wrong"}, "123"),
        ({"result": "unfinished"}, ""),
        ({"failure": "systematic"}, "1"),
        ({"failure": "unreadable"}, "3"),
        ({"field": "topic", "value": "y"}, "12"),
        ({"field": "topic", "value": "é"}, "3"),
        ({"field": "level", "value": "2"}, "23"),
        ({"field": 'no"such\\field', "value": "2"}, ""),
        ({"search": "QUESTION 1"}, "1"),
        ({"search": "éTÉ"}, "2"),
        ({"search": "%"}, "2"),
        ({"search": "é*"}, ""),
        ({"search": "_"}, ""),
        ({"result": "wrong", "field": "level", "value": "1"}, "1"),
    ]
    for parameters, expected_ids in cases:
        item_ids = list_row_names(request_page("/run", run="a.db", **parameters))
        assert item_ids == list(expected_ids), parameters


def test_items_after_an_early_stop_are_unused(request_page, run_directory, cli):
    summary = create_early_stopped_run(run_directory / "a.db")
    used_count = summary.early_stop.items
    text = get_main_text(request_page("/run", run="a.db"))
    assert f"Stopped early after {used_count} of 200 items" in text
    assert f"Result correct {used_count} unused {200 - used_count} " in text
    unused_id = list_row_names(request_page("/run", run="a.db", result="unused"))[0]
    assert "Result unused" in get_main_text(request_page("/item", run="a.db", id=unused_id))
    assert f"Item {unused_id} is unused" in cli(f"show {summary.run} --item {unused_id}").out
    cell_text = get_main_text(request_page("/run", run="a.db", gold="4", answer="4"))
    assert f" {used_count} of 200 items with gold" in cell_text


def test_overview_shows_warnings_and_scorers_without_expanding(request_page, run_directory):
    create_number_run(run_directory / "a.db", ["4"], n=2, temperature=0)
    create_agent_run(run_directory / "b.db")
    overviews = [
        get_main_text(request_page("/run", run=run_name)).partition("All metrics")[0]
        for run_name in ("a.db", "b.db")
    ]
    assert "Warning: samples at temperature 0" in overviews[0]
    assert "Scorer polite 50.0%" in overviews[1]


def test_item_without_an_answer_is_listed_with_its_reply(request_page, run_directory):
    create_number_run(run_directory / "a.db", ["I cannot say"])
    assert "unreadable question 0 I cannot say 4" in get_main_text(request_page("/run", run="a.db"))


def test_default_comparison_is_of_the_newest_runs_of_one_task(request_page, run_directory):
    for run_name in ("a.db", "b.db", "c.db"):
        create_number_run(run_directory / run_name, ["4"])
    harness.run("tariff", limit=1, out=run_directory / "d.db")
    selected_option = re.compile(r'value="(\S+)" selected')
    assert selected_option.findall(request_page("/").text) == ["b.db", "c.db"]
    assert selected_option.findall(request_page("/", new="a.db").text) == ["c.db", "a.db"]


def test_comparison_filters_by_direction(request_page, run_directory):
    create_number_run(run_directory / "a.db", ["4", "5"])
    create_number_run(run_directory / "b.db", ["5", "4"])
    for direction, expected_ids in [("", ["0", "1"]), ("worse", ["0"]), ("better", ["1"])]:
        response = request_page("/compare", base="a.db", new="b.db", direction=direction)
        assert re.findall(r"Item (\d)", get_main_text(response)) == expected_ids


def test_item_table_is_paginated(request_page, run_directory):
    create_number_run(run_directory / "a.db", ["4"] * 52)
    assert len(list_row_names(request_page("/run", run="a.db"))) == 50
    assert list_row_names(request_page("/run", run="a.db", page=2)) == ["50", "51"]


def test_item_table_omits_the_words_that_all_prompts_start_with(request_page, run_directory):
    create_number_run(run_directory / "a.db", ["4"] * 2)
    assert '<td class="preview">... 1' in request_page("/run", run="a.db").text


def test_confusion_cell_links_to_its_items(request_page, run_directory):
    create_classification_run(run_directory / "a.db")
    assert "gold=spam&amp;answer=ham" in request_page("/run", run="a.db").text
    assert list_row_names(request_page("/run", run="a.db", gold="spam", answer="ham")) == ["0", "2"]


def test_transcript_shows_each_turn_once_and_in_order(request_page, run_directory):
    create_agent_run(run_directory / "a.db")
    response = request_page("/item", run="a.db", id="first")
    assert re.findall(r'class="turn" data-role="(\w+)"', response.text) == [
        "user",
        "model",
        "tool",
        "model",
    ]
    assert re.findall(r'<img src="(.*?)"', response.text) == [EMBEDDED_IMAGE_URL]
    text = get_main_text(response)
    assert f"Image (not loaded): {REMOTE_IMAGE_URL}" in text
    assert 'look_up_price product: "tea"' in text
    assert "tea costs 4 euros" in text
    assert "120 input and 30 output tokens" in text
    assert "2 calls, 300 tokens" in text
    assert "polite correct politeness explanation" in text


def test_tool_calls_that_share_an_id_keep_their_own_results(request_page, run_directory):
    class RepeatedIdBackend(AgentBackend):
        async def complete(self, request):
            product = {1: "tea", 3: "milk"}.get(len(request.messages))
            tool_call = {"id": "call-1", "name": "look_up_price", "arguments": {"product": product}}
            return harness.Reply(text="4", tool_calls=[tool_call] if product else [])

    harness.run(AgentTask(), backend=RepeatedIdBackend(), out=run_directory / "a.db")
    text = get_main_text(request_page("/item", run="a.db", id="first"))
    assert re.findall(r"(\w+) costs 4 euros", text) == ["tea", "milk"]


def test_scorer_filter_and_search_in_messages(request_page, run_directory):
    create_agent_run(run_directory / "a.db")
    assert list_row_names(request_page("/run", run="a.db", scorer="polite")) == ["second"]
    assert list_row_names(request_page("/run", run="a.db", search="this cost")) == [
        "first",
        "second",
    ]
    assert list_row_names(request_page("/run", run="a.db", search="content")) == []


def test_comparison_marks_the_differences_of_flipped_items(request_page, run_directory):
    create_number_run(run_directory / "a.db", ["The sum is 4", "4"])
    create_number_run(run_directory / "b.db", ["The total is 5", "4"])
    page = request_page("/compare", base="a.db", new="b.db").text
    assert "Undecided" in page
    assert "The <del>sum </del>is <del>4</del>" in page
    assert "The <ins>total </ins>is <ins>5</ins>" in page
    assert page.count('class="flipped-item"') == 1


def test_version_and_pages_follow_a_resumed_run(cli, request_page, run_directory):
    cli("run tariff --limit 4 --max-calls 1 --out", run_directory / "a.db")
    assert "1 of 4 items finished" in get_main_text(request_page("/"))
    assert "Progress 25.0%" in get_main_text(request_page("/run", run="a.db"))
    list_version = request_page("/version").text
    run_version = request_page("/version", run="a.db").text
    assert request_page("/version", run="a.db").text == run_version
    cli("resume --max-calls 100", run_directory / "a.db")
    assert request_page("/version").text != list_version
    assert request_page("/version", run="a.db").text != run_version
    assert list_row_names(request_page("/run", run="a.db", result="unfinished")) == []


def test_every_format_1_run_opens_and_stays_unchanged(request_page, run_directory):
    fixture_paths = sorted((ROOT / "tests/compatibility/fixtures").glob("*.db"))
    assert fixture_paths
    for fixture_path in fixture_paths:
        name = fixture_path.name
        shutil.copy(fixture_path, run_directory)
        first_id = list_row_names(request_page("/run", run=name))[0]
        assert "Gold" in get_main_text(request_page("/item", run=name, id=first_id))
        request_page("/compare", base=name, new=name)
        assert (run_directory / name).read_bytes() == fixture_path.read_bytes()


@pytest.mark.parametrize(
    ("path", "parameters", "expected_status", "expected_message"),
    [
        ("/run", {}, 400, "lacks the parameter"),
        ("/run", {"run": "a.db", "page": "0"}, 400, "page: "),
        ("/run", {"run": "a.db", "result": "x"}, 400, "result: "),
        ("/", {"sort": "x"}, 400, "sort: "),
        ("/item", {"run": "a.db", "id": "x"}, 404, "no item"),
        ("/compare", {"base": "a.db", "new": "b.db"}, 404, "no run"),
    ],
)
def test_invalid_address_gets_an_error_page(
    request_page, run_directory, path, parameters, expected_status, expected_message
):
    create_label_run(run_directory / "a.db")
    response = request_page(path, **parameters)
    assert response.status_code == expected_status
    assert expected_message in response.text


def test_closing_abandons_a_request_and_logs_nothing(run_directory, monkeypatch, caplog):
    create_label_run(run_directory / "a.db")
    request_started = threading.Event()
    viewer_closed = threading.Event()

    def block_until_closed(path):
        request_started.set()
        viewer_closed.wait()

    monkeypatch.setattr("harness.viewer.catalog.RunSnapshot", block_until_closed)
    monkeypatch.setattr("harness.viewer.server._SHUTDOWN_TIMEOUT_SECONDS", 0)
    with ThreadPoolExecutor() as executor:
        with harness.view(run_directory / "a.db", browser=False) as viewer:
            executor.submit(httpx.get, viewer.url, follow_redirects=True, trust_env=False)
            request_started.wait()
        viewer_closed.set()
    assert caplog.messages == []
