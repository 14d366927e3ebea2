import base64
import tracemalloc
from pathlib import Path

import pyarrow.parquet
import pytest
from helpers import to_jsonl, write_file, write_task
from task_items import load_items

import harness
from harness.messages import list_images
from harness.taskfile.task import load_task_file
from harness.testing import ScriptedBackend

PNG = b"\x89PNG\r\n\x1a\n" + b"pixel data " * 20
PNG_BASE64 = base64.b64encode(PNG).decode()
PNG_URI = f"data:image/png;base64,{PNG_BASE64}"
ADDRESS = "https://images.test/a.png"


class VisionBackend(ScriptedBackend):
    capabilities = ("images",)


def write_image_task(*references, **keys):
    rows = [{"q": "How many?", "a": 4, "image": reference} for reference in references]
    return write_task(rows, images="{{ image }}", **keys)


@pytest.mark.parametrize(
    ("reference", "expected_urls"),
    [
        ("images/a.jpg", [PNG_URI]),
        ("images\\a.jpg", [PNG_URI]),
        (PNG_URI.replace("png", "jpeg", 1), [PNG_URI]),
        (["images/a.jpg", None, ADDRESS], [PNG_URI, ADDRESS]),
        (f'["{ADDRESS}"]', [ADDRESS]),
    ],
)
def test_images_reach_the_backend_with_their_real_media_type(reference, expected_urls):
    write_file("images/a.jpg", PNG)
    backend = VisionBackend(["4"])
    harness.run(write_image_task(reference), backend=backend)
    [request] = backend.requests
    assert [image["url"] for image in list_images(request.messages)] == expected_urls
    assert request.prompt == "How many?"


def test_path_is_relative_to_the_data_file():
    write_file("data/de/a.png", PNG)
    write_file("data/de/rows.csv", "q,a\n?,4\n")
    task = write_task(data="data/{language}/rows.csv", parts={"language": "de"}, images="a.png")
    assert list_images(load_items(task)[0].prompt)[0]["url"] == PNG_URI


def test_image_is_stored_once():
    part = {"type": "image_url", "image_url": {"url": PNG_URI}}
    rows = [{"chat": [{"role": "user", "content": [part]}], "image": PNG_URI, "a": 4}] * 3
    task = write_task(rows, prompt=None, messages="chat", images="{{ image }}")
    summary = harness.run(task, backend=VisionBackend(lambda request: "4"), n=2)
    assert Path(summary.run).read_bytes().count(PNG_BASE64[:40].encode()) == 1


def test_items_do_not_keep_their_images_in_memory():
    image_size = 2**17
    write_file("a.png", PNG.ljust(image_size))
    task = load_task_file(write_image_task(*["a.png"] * 50), {})
    tracemalloc.start()
    item_count = sum(1 for _ in task.items())
    _, peak_size = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert item_count == 50
    assert peak_size < 10 * image_size


@pytest.mark.parametrize(
    ("reference", "expected_cause"),
    [
        ("absent.png", "file not found"),
        ("../outside.png", "outside the directories"),
        ("link.png", "outside the directories"),
        ("task.yaml", "not a PNG, JPEG, GIF or WebP"),
        ("large.png", "exceed the limit"),
        ("http://images.test/a.png", "https://"),
        ("data:image/png;base64,?!", "base64"),
        ("a\0.png", "null"),
    ],
)
def test_unusable_image_names_its_row_before_any_call(monkeypatch, reference, expected_cause):
    outside_path = write_file("outside.png", PNG).resolve()
    monkeypatch.chdir(write_file("task/large.png", PNG * 2).parent)
    monkeypatch.setattr("harness.taskfile.images.MAX_IMAGE_BYTES", len(PNG))
    Path("link.png").symlink_to(outside_path)
    backend = VisionBackend([])
    with pytest.raises(harness.InputError, match=f"data.jsonl, line 2: .*{expected_cause}"):
        harness.run(write_image_task(PNG_URI, reference), backend=backend)
    assert backend.requests == []


def test_row_without_an_image_is_sent_as_text_with_a_warning():
    task = load_task_file(write_image_task(PNG_URI, ""), {})
    assert list(task.items())[1].prompt == "How many?"
    assert "empty for 1 of 2 rows" in task.warnings[0]


def test_init_recognizes_images():
    write_file("my chart.png", PNG)
    record = {"figure": "my chart.png", "question": "How many bars are there?", "answer": 4}
    [item] = load_items(harness.init(write_file("charts.jsonl", to_jsonl([record]))))
    assert list_images(item.prompt) == [{"type": "image", "url": PNG_URI}]


def test_init_recognizes_image_bytes_in_parquet():
    record = {"image": {"bytes": PNG, "path": None}, "question": "How many bars?", "answer": 4}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), "charts.parquet")
    [item] = load_items(harness.init("charts.parquet"))
    assert list_images(item.prompt) == [{"type": "image", "url": PNG_URI}]


def test_init_and_its_dry_run_need_no_backend_with_images(cli):
    write_file("a.png", PNG)
    write_file("charts.csv", "question,image,answer\nHow many bars are there?,a.png,4\n")
    assert cli("init charts.csv").code == 0
    assert cli("run charts.yaml --dry-run").code == 0
