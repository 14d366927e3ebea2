import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from helpers import to_jsonl, write_file, write_task
from task_items import load_items, summarize_items

import harness

CSV_TEXT = 'id,q,a\n007,"Café for three, how much? {{ x }}",1234.5\nb,Größe?,-7\n'
SEMICOLON_TEXT = "ID;Q ;A\r\n007;Café for three, how much? {{ x }};1.234,5\r\n;;\r\nb;Größe?;-7\r\n"
EXPECTED_ITEMS = [("007", "Café for three, how much? {{ x }}", "1234.5"), ("b", "Größe?", "-7")]
RECORDS = [
    {"id": item_id, "q": prompt, "a": float(gold)} for item_id, prompt, gold in EXPECTED_ITEMS
]
COLUMNS = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}
EQUIVALENT_FILES = {
    "plain.csv": CSV_TEXT,
    "bom.CSV": CSV_TEXT.encode("utf-8-sig"),
    "crlf.csv": CSV_TEXT.replace("\n", "\r\n"),
    "cr.csv": CSV_TEXT.replace("\n", "\r"),
    "utf16.txt": SEMICOLON_TEXT.replace(";", "\t").encode("utf-16"),
    "semicolons.csv": SEMICOLON_TEXT,
    "sep.csv": "sep=;\n" + SEMICOLON_TEXT,
    "title.csv": "Exam, spring\nExported:,today\n\n" + CSV_TEXT,
    "trailing.csv": CSV_TEXT.replace("\n", ",\n") + ",,,\n   \n",
    "index.csv": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CSV_TEXT.splitlines())),
    "lines.jsonl": to_jsonl(RECORDS) + "\n\n",
    "compressed.jsonl.gz": gzip.compress(to_jsonl(RECORDS).encode()),
    "array.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "pandas.json": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "indexed.json": json.dumps({key: {row["id"]: row[key] for row in RECORDS} for key in "qa"}),
    "columns.json": json.dumps(COLUMNS),
}
LEGACY_TEXTS = {
    "cp1252": "Combien coûte le café à l'hôtel près de la forêt, où l'élève a déjà dîné?",
    "mac_roman": "Combien coûte le café à l'hôtel près de la forêt, où l'élève a déjà dîné?",
    "cp1251": "Сколько яблок осталось в корзине после того как дети съели половину?",
    "cp1253": "Πόσα μήλα έμειναν στο καλάθι αφού τα παιδιά έφαγαν τα μισά από αυτά",
    "cp1255": "כמה תפוחים נשארו בסל אחרי שהילדים אכלו את המחצית של התפוחים",
    "cp1256": "كم عدد التفاح المتبقي في السلة بعد أن أكل الأطفال نصف التفاح",
}


@pytest.mark.parametrize("file_name", EQUIVALENT_FILES)
def test_equivalent_files_give_the_same_items(file_name):
    write_file(file_name, EQUIVALENT_FILES[file_name])
    assert summarize_items(file_name) == EXPECTED_ITEMS


@pytest.mark.parametrize("encoding", LEGACY_TEXTS)
def test_legacy_encoding_is_detected_and_written_by_init(encoding):
    text = LEGACY_TEXTS[encoding]
    write_file("t.csv", ("question\tanswer\n" + f"{text}\t4\n" * 3).encode(encoding))
    task_path = harness.init("t.csv")
    assert "\nencoding: " in task_path.read_text()
    assert load_items(task_path)[0].prompt.startswith(text)


def test_run_reports_a_guessed_encoding_with_a_decoded_cell():
    text = LEGACY_TEXTS["cp1251"]
    write_file("t.csv", f"q,a\n{text},4\n".encode("cp1251"))
    output = str(harness.run(write_task(data="t.csv"), backend=lambda prompt: "4"))
    assert "1251" in output
    assert text in " ".join(output.split())
    task_path = write_task(data="t.csv", encoding="cp1251")
    assert "encoding" not in str(harness.run(task_path, backend=lambda prompt: "4"))


def test_non_ascii_text_after_a_long_ascii_prefix_is_decoded():
    write_file("t.csv", "q,a\n" + f"{'x' * 250_000},1\nGröße des Würfels?,2\n")
    assert summarize_items("t.csv")[1] == ("1", "Größe des Würfels?", "2")


def test_parquet_gives_the_same_items():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), "t.parquet")
    assert summarize_items("t.parquet") == EXPECTED_ITEMS


@pytest.mark.parametrize("expected_columns", [(), ("q",)])
def test_single_line_with_a_list_of_objects_is_one_row(expected_columns):
    record = {"q": "2+2?", "functions": [{"name": "add"}, {"name": "negate"}]}
    path = write_file("t.jsonl", to_jsonl([record]))
    assert list(harness.read_table(path, expected_columns)) == [record]


def test_jsonl_file_may_wrap_the_expected_columns():
    write_file("t.jsonl", json.dumps({"version": 1, "data": RECORDS}))
    assert summarize_items("t.jsonl") == EXPECTED_ITEMS


def test_parquet_binary_column_is_text():
    columns = {"q": ["Größe?".encode()], "a": [b"4"]}
    pyarrow.parquet.write_table(pyarrow.table(columns), "t.parquet")
    assert summarize_items("t.parquet") == [("0", "Größe?", "4")]


def test_parquet_with_a_repeated_column_name_is_refused():
    pyarrow.parquet.write_table(pyarrow.table([[1], [2]], names=["a", "a"]), "t.parquet")
    with pytest.raises(harness.InputError, match="both named 'a'"):
        list(harness.read_table("t.parquet"))


def test_parquet_size_limit_counts_repeated_values(monkeypatch):
    monkeypatch.setattr("harness.tables.size_limit.MAX_FILE_BYTES", 2**20)
    pyarrow.parquet.write_table(pyarrow.table({"q": ["x" * 2**12] * 2**9}), "t.parquet")
    with pytest.raises(harness.InputError, match="exceeds the limit"):
        list(harness.read_table("t.parquet"))


def test_float32_values_are_not_widened():
    columns = {
        "q": pyarrow.array([[0.3], [1e-7]], pyarrow.list_(pyarrow.float32())),
        "a": pyarrow.array([0.1, 2.7], pyarrow.float32()),
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), "t.parquet")
    assert summarize_items("t.parquet") == [("0", "[0.3]", "0.1"), ("1", "[1e-07]", "2.7")]


def test_headerless_tsv_with_literal_quotes():
    write_file("t.tsv", '"Hi" has how many letters?\t2\n')
    assert summarize_items("t.tsv", columns=["q", "a"]) == [
        ("0", '"Hi" has how many letters?', "2")
    ]


def test_two_literal_quotes_in_a_tsv_do_not_merge_rows():
    write_file("unquoted.tsv", 'q\ta\n"Half of 2?\t1\nx\t2\nDouble 5"\t10\n')
    write_file("quoted.tsv", 'q\ta\n"one\ntwo"\t1\n')
    assert [gold for *_, gold in summarize_items("unquoted.tsv")] == ["1", "2", "10"]
    assert summarize_items("quoted.tsv") == [("0", "one\ntwo", "1")]


@pytest.mark.parametrize(
    ("content", "expected_golds"),
    [("q;a\nx;1,250\ny;2,5\n", ["1.25", "2.5"]), ('q,a\nx,"1,250"\ny,2.125\n', ["1250", "2.125"])],
)
def test_decimal_mark_is_inferred_from_other_rows(content, expected_golds):
    write_file("t.csv", content)
    assert [gold for *_, gold in summarize_items("t.csv")] == expected_golds


@pytest.mark.parametrize(
    ("file_name", "content", "expected_fragments"),
    [
        ("t.csv", "q,a\nx,1\ny,2,3\n", ["line 3", "3 cells"]),
        ("t.csv", "q,a\nx,1\ny\n", ["line 3", "1 cells"]),
        ("t.csv", 'q,a\n"x,1\ny,2\n', ["line 2", "double quote"]),
        ("t.csv", "id,q,a\n1,x,1\n1,y,2\n", ["line 3", "line 2", "'1'"]),
        ("t.csv", "q;a\nx;1,250\n", ["line 2", "ambiguous", "decimal:"]),
        ("t.csv", "q,aa\nx,1\n", ["column 'a'", "Did you mean 'aa'"]),
        ("t.csv", "q,a,A\nx,1,2\n", ["both named"]),
        ("t.csv", "q,a\nx,1\nTotal,1\n", ["line 3", "totals"]),
        ("t.csv", "q,a\n,1\n", ["line 2", "question is empty"]),
        ("t.csv", "", ["no rows"]),
        ("t.jsonl", '{"q": "x", "a": 1}\n{"q": "y",}\n', ["line 2", "not JSON"]),
        ("t.jsonl", '{"q": "x", "a": 1}\n{"q": "y"}\n', ["line 2", "column 'a'"]),
        ("t.json", "[" * 100_000, ["nested"]),
        ("t.json", '{"q": "x", "a": 1e99999999999999999999}', ["too long"]),
        ("t.json", '{"columns": ["q", "a"], "data": [1, 2]}', ["unknown column"]),
        ("t.xlsx", "not a workbook", ["workbook"]),
        ("t.parquet", "not parquet", ["t.parquet"]),
        ("t.doc", "", ["file extension"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_table_error_names_the_location_and_cause(
    cli, tmp_path, file_name, content, expected_fragments
):
    write_file(file_name, content)
    cli("run", write_task(data=file_name)).assert_input_error(file_name, *expected_fragments)
    assert not list(tmp_path.glob("runs/*"))
