import gzip
from hashlib import sha256

import pytest
import respx
from helpers import write_file, write_task
from task_items import load_items

import harness

URL = "https://data.test/questions.csv.gz"
CONTENT = gzip.compress(b"q,a\n2+2?,4\n")
CONTENT_HASH = sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.tables.download.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache" / "downloads"


@pytest.fixture
def route():
    with respx.mock(assert_all_called=False) as router:
        yield router.get(host="data.test").respond(content=CONTENT)


@pytest.mark.parametrize(
    ("declared_hash", "expected_count"), [(CONTENT_HASH, 1), ("auto", 1), (None, 2)]
)
def test_only_a_download_with_a_hash_is_cached(route, declared_hash, expected_count):
    task = write_task(data=URL, sha256=declared_hash)
    assert load_items(task) == load_items(task)
    assert route.call_count == expected_count


@pytest.mark.parametrize("declared_hash", [CONTENT_HASH, "auto"])
def test_corrupt_cache_entry_is_replaced(route, cache_directory, declared_hash):
    list(harness.read_table(URL, sha256=declared_hash))
    cache_path = write_file(cache_directory / CONTENT_HASH, "q,a\nwrong,0\n")
    assert list(harness.read_table(URL, sha256=declared_hash)) == [{"q": "2+2?", "a": "4"}]
    assert cache_path.read_bytes() == CONTENT


def test_download_with_another_hash_is_refused(cli, route, cache_directory):
    cli("run", write_task(data=URL, sha256="a" * 64)).assert_input_error(CONTENT_HASH)
    assert not cache_directory.exists()


def test_unwritable_cache_does_not_stop_a_download(route, cache_directory):
    write_file(cache_directory, "a file in place of the directory")
    assert len(load_items(write_task(data=URL, sha256=CONTENT_HASH))) == 1


def test_each_part_has_its_own_hash(route):
    hashes = {"de": CONTENT_HASH, "ja": "a" * 64}
    parts = {"language": ["de", "ja"]}
    task = write_task(data="https://data.test/{language}.csv", parts=parts, sha256=hashes)
    assert len(load_items(task, **{"parts.language": "de"})) == 1
    with pytest.raises(harness.InputError, match=r"ja\.csv has the SHA-256 hash"):
        load_items(task)


def test_overriding_the_data_discards_its_hash(route):
    task = write_task(data="https://other.test/questions.csv", sha256="a" * 64)
    assert len(load_items(task, data=URL)) == 1
