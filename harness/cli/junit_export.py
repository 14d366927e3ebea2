"""Writes exported records as JUnit XML, with one test case per item."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TextIO
from xml.etree.ElementTree import Element, SubElement, tostring

from harness.rendering.escaping import escape_control_characters
from harness.rendering.formatting import format_score

# The only characters that XML 1.0 forbids and `escape_control_characters` keeps.
_NONCHARACTER_ESCAPES = {0xFFFE: r"\ufffe", 0xFFFF: r"\uffff"}


def write_junit(records: Iterable[Mapping[str, Any]], suite_name: str, stream: TextIO) -> None:
    """Write one test suite. An unfinished item is an error, and a score below 1 is a failure."""
    suite_name = _escape_text(suite_name)
    suite = Element("testsuite", name=suite_name)
    suite.extend([_build_test_case(record, suite_name) for record in records])
    tag_counts = Counter(element.tag for element in suite.iter())
    totals = {
        "tests": str(tag_counts["testcase"]),
        "failures": str(tag_counts["failure"]),
        "errors": str(tag_counts["error"]),
        "skipped": str(tag_counts["skipped"]),
    }
    suite.attrib.update(totals)
    root = Element("testsuites", totals)
    root.append(suite)
    # ASCII with character references is valid UTF-8, whatever the encoding of `stream` is.
    document = tostring(root, encoding="us-ascii").decode()
    print('<?xml version="1.0" encoding="UTF-8"?>', document, sep="\n", file=stream)


def _build_test_case(record: Mapping[str, Any], suite_name: str) -> Element:
    test_case = Element("testcase", classname=suite_name, name=_escape_text(record["id"]))
    test_case.tail = "\n"
    if record.get("unused"):
        SubElement(test_case, "skipped", message="the run stopped early")
    elif record["score"] is None:
        SubElement(test_case, "error", message="unfinished: the item has no result")
    elif record["score"] < 1:
        message = _escape_text(_format_failure(record))
        SubElement(test_case, "failure", message=message).text = message
    if "calls" in record:
        replies = [call["text"] for call in record["calls"] if call["text"]]
        SubElement(test_case, "system-out").text = _escape_text("\n\n".join(replies))
    return test_case


def _format_failure(record: Mapping[str, Any]) -> str:
    outcome = format_score(record["score"])
    if "gold" not in record:  # a brief record
        return outcome
    return f"{outcome}: answer {record['answer'] or '-'}, gold {record['gold'] or '-'}"


def _escape_text(text: str) -> str:
    return escape_control_characters(text).translate(_NONCHARACTER_ESCAPES)
