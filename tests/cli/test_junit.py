"""`export --junit`, checked by parsing its output."""

from xml.etree import ElementTree

import pytest
from helpers import VoteTableTask


def export_test_suite(cli, run_path, flags=""):
    output = cli(f"export --junit {flags}", run_path).out
    return ElementTree.fromstring(output.encode()).find("testsuite")


@pytest.mark.parametrize("flags", ["", "--brief"])
def test_wrong_item_is_a_failure_and_unfinished_item_is_an_error(cli, flags):
    summary = VoteTableTask([["a"], ["b"], ["a"]]).run(max_calls=2, concurrency=1)
    suite = export_test_suite(cli, summary.run, flags)
    child_tags = {case.get("name"): [child.tag for child in case] for case in suite}
    assert child_tags == {"0": [], "1": ["failure"], "2": ["error"]}
    assert suite.attrib == {
        "name": summary.task,
        "tests": "3",
        "failures": "1",
        "errors": "1",
        "skipped": "0",
    }


def test_any_reply_gives_valid_xml(cli):
    summary = VoteTableTask([['<b>&"]]> \x00\x1b\uffff é😀']]).run()
    suite = export_test_suite(cli, summary.run, "--full")
    expected_text = r'<b>&"]]> \x00\x1b\uffff é😀'
    assert suite.find("testcase/system-out").text == expected_text
    assert suite.find("testcase/failure").get("message") == f"wrong: answer {expected_text}, gold a"


def test_items_that_an_early_stop_did_not_use_are_skipped(cli):
    summary = VoteTableTask([["a"]] * 200).run(precision=0.2)
    suite = export_test_suite(cli, summary.run)
    assert summary.items_done < 200
    assert int(suite.get("skipped")) == 200 - summary.items_done
    assert suite.get("errors") == "0"
