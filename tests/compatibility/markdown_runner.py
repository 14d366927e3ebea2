"""Runs the code blocks of a Markdown page as a test.

The blocks run in order, in the working directory:

- A block whose info string has `title="FILE"` is written to FILE.
- In an `sh` block, each `harness` command runs in-process. It must exit with code 0, or with
  code N if its comment contains `exit N`. `> FILE` redirects its standard output.
- `python` blocks share one namespace, and may use top-level `await`.
- A block after `<!-- requires: WHAT -->` is skipped, and so is a command or Python block that
  matches `skip_pattern`. A skipped command is still parsed, and skipped Python is compiled.
"""

import ast
import asyncio
import inspect
import re
import shlex
from dataclasses import dataclass

from helpers import write_file
from markdown_it import MarkdownIt

from harness.cli.main import main
from harness.cli.parser import build_parser

COMMAND_PATTERN = re.compile(r"^(?:uv run )?harness (.*)", re.MULTILINE)
EXIT_CODE_PATTERN = re.compile(r"#.*\bexit (\d+)")
NETWORK_PATTERN = re.compile(
    r"\b(openai|anthropic|gemini|base[-_]url|gsm8k|math500|bbh|mgsm|humaneval|mbpp|ifeval|bfcl)\b",
    re.IGNORECASE,
)
TITLE_PATTERN = re.compile(r'title="([^"]+)"')


@dataclass
class CodeBlock:
    info_string: str
    source: str
    line_number: int
    has_requirement: bool


def parse_code_blocks(markdown):
    has_requirement = False
    for token in MarkdownIt().parse(markdown):
        if token.type == "fence":
            yield CodeBlock(token.info, token.content, token.map[0] + 1, has_requirement)
        has_requirement = token.content.lstrip().startswith("<!-- requires:")


def check_arguments(arguments):
    try:
        build_parser(arguments[0]).parse_args(arguments)
    except SystemExit as system_exit:
        assert not system_exit.code, f"the parser rejects: harness {shlex.join(arguments)}"


def run_command(command, has_requirement, skip_pattern, capsys):
    arguments = shlex.split(command, comments=True)
    output_path = None
    if arguments[-2:-1] == [">"]:
        output_path = arguments[-1]
        arguments = arguments[:-2]
    if has_requirement or skip_pattern.search(shlex.join(arguments)):
        check_arguments(arguments)
        return

    exit_code_match = EXIT_CODE_PATTERN.search(command)
    expected_exit_code = int(exit_code_match[1]) if exit_code_match else 0
    capsys.readouterr()
    exit_code = main(arguments)
    stdout, stderr = capsys.readouterr()
    assert exit_code == expected_exit_code, f"harness {command}\n{stdout}{stderr}"
    if output_path:
        write_file(output_path, stdout)


def run_python_block(block, namespace, skip_pattern):
    file_name = f"<code block at line {block.line_number}>"
    code = compile(block.source, file_name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if block.has_requirement or skip_pattern.search(block.source):
        return
    result = eval(code, namespace)
    if inspect.iscoroutine(result):
        asyncio.run(result)


def run_page(markdown, capsys, skip_pattern=NETWORK_PATTERN):
    namespace = {"__name__": "__main__"}
    for block in parse_code_blocks(markdown):
        language = block.info_string.partition(" ")[0]
        if title_match := TITLE_PATTERN.search(block.info_string):
            write_file(title_match[1], block.source)
        elif language == "python":
            run_python_block(block, namespace, skip_pattern)
        elif language == "sh":
            for command in COMMAND_PATTERN.findall(block.source.replace("\\\n", " ")):
                run_command(command, block.has_requirement, skip_pattern, capsys)
