"""The README and each page in `docs/` run, in a temporary directory with a copy of `examples/`.

`markdown_runner.py` defines which code blocks run.
"""

import shutil
from pathlib import Path

import pytest
from helpers import ROOT
from markdown_runner import run_page

PAGE_PATHS = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page_path", PAGE_PATHS, ids=lambda path: path.stem)
def test_page_runs(page_path, capsys, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.syspath_prepend(Path.cwd())
    run_page(page_path.read_text(encoding="utf-8"), capsys)


@pytest.mark.parametrize(
    "markdown",
    [
        "```sh\nharness show absent.db\n```",
        "```sh\nuv run harness list  # exit 1\n```",
        "```sh\nharness run tariff --backend openai \\\n  --unknown-flag\n```",
        "<!-- requires: a GPU -->\n```sh\nharness run tariff --unknown-flag\n```",
        "```python\nimport asyncio\nassert await asyncio.sleep(0)\n```",
    ],
)
def test_incorrect_example_fails(markdown, capsys):
    with pytest.raises(AssertionError):
        run_page(markdown, capsys)
