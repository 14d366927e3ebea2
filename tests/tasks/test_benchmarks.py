import gzip
import json

import pytest
import respx
from helpers import get_public_data, run_and_export_items, write_task

import harness

GSM8K_FILE = r'{"question": "q", "answer": "2+2=4\n#### 1,004"}'
MATH500_FILE = r'{"problem": "q", "answer": "\\dfrac{1}{2}", "subject": "s", "level": 1}'
MGSM_FILE = "q\t2,125\n"
BBH_FILE = '{"canary": "c", "examples": [{"input": "q", "target": "(A)"}]}'

# Correct replies that the publisher marked as wrong.
MISLABELLED_MATH_IDS = [*(f"3-{index}" for index in range(8)), "72-7"]


@pytest.mark.parametrize(
    ("task_name", "file_content", "file_count", "expected_gold"),
    [
        pytest.param("gsm8k", GSM8K_FILE, 1, "1004", id="gsm8k"),
        pytest.param("math500", MATH500_FILE, 1, r"\frac{1}{2}", id="math500"),
        pytest.param("mgsm", MGSM_FILE, 11, "2125", id="mgsm"),
        pytest.param("bbh", BBH_FILE, 27, "(a)", id="bbh"),
    ],
)
@respx.mock
def test_benchmark_downloads_its_data(task_name, file_content, file_count, expected_gold):
    route = respx.get(host__regex=r"\.githubusercontent\.com$").respond(text=file_content)

    items = run_and_export_items(task_name, params={"sha256": None})

    assert [item["gold"] for item in items] == [expected_gold] * file_count
    assert route.call_count == file_count


@pytest.mark.integration
@pytest.mark.parametrize(
    ("task_name", "file_name", "item_count"),
    [
        ("gsm8k", "gsm8k/test.jsonl", 1319),
        ("math500", "math500/test.jsonl", 500),
        ("mgsm", "mgsm/mgsm_de.tsv", 250),
        ("mgsm", "mgsm/mgsm_ja.tsv", 250),
    ],
)
def test_every_gold_of_a_local_copy_is_readable(task_name, file_name, item_count):
    estimate = harness.dry_run(task_name, params={"data": get_public_data(file_name)})

    assert estimate.items == item_count


@pytest.mark.integration
@pytest.mark.parametrize(
    ("task_name", "file_name", "params"),
    [
        ("gsm8k", "gsm8k/test.jsonl", {}),
        ("mgsm", "mgsm/mgsm_de.tsv", {"parts.language": "de"}),
        ("mgsm", "mgsm/mgsm_ja.tsv", {"parts.language": "ja"}),
        ("mbpp", "mbpp/sanitized-mbpp.json.gz", {}),
    ],
)
@respx.mock
def test_published_file_matches_its_hash_and_is_cached(
    monkeypatch, tmp_path, task_name, file_name, params
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    content = get_public_data(file_name).read_bytes()
    if file_name.endswith(".gz"):  # the publisher's file is not compressed
        content = gzip.decompress(content)
    route = respx.get(host="raw.githubusercontent.com").respond(content=content)

    harness.dry_run(task_name, params=params)
    harness.dry_run(task_name, params=params)

    assert route.call_count == 1


@pytest.mark.integration
def test_bbh_reproduces_the_published_accuracies(cli):
    outputs_path = get_public_data("bbh/outputs.jsonl.gz")
    published_percentages = json.loads(get_public_data("bbh/published.json").read_text())

    command = "run bbh --backend replay -b id=task,id --json"
    summary = cli(command, "-p", f"data={outputs_path}", "-b", f"file={outputs_path}").json

    percentages = {entry["value"]: entry["accuracy"] * 100 for entry in summary["by"]["task"]}
    assert percentages == pytest.approx(published_percentages)


@pytest.mark.integration
@pytest.mark.parametrize(
    ("file_name", "answer_kind", "expected_disagreements"),
    [
        ("gsm8k/model-solutions.jsonl.gz", "number", []),
        ("extraction/boxed.jsonl.gz", "math", MISLABELLED_MATH_IDS),
    ],
)
def test_scores_agree_with_the_publishers(cli, file_name, answer_kind, expected_disagreements):
    data_path = get_public_data(file_name)
    write_task(data=str(data_path), prompt="{{ id }}", gold="{{ gold }}", answer=answer_kind)

    result = cli("run task.yaml --backend replay --out run.db -b", f"file={data_path}")

    assert result.code == 0
    pairs = zip(cli("export run.db").lines, harness.read_table(data_path), strict=True)
    disagreements = [item["id"] for item, row in pairs if item["correct"] != row["correct"]]
    assert disagreements == expected_disagreements
