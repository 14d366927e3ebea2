"""Scores a reply by running the program in it, and then tests, in a sandbox."""

import ast
import re
import textwrap
import warnings

from markdown_it import MarkdownIt

from harness.sandbox.options import SandboxOptions
from harness.sandbox.protocol import SandboxError
from harness.sandbox.runner import ExecutionStatus, ProgramRunner
from harness.scoring import Score

_MARKDOWN_PARSER = MarkdownIt().disable(["inline", "html_block"])
_PYTHON_LANGUAGES = {"python", "python3", "py", "py3"}
_DEFINITION_PATTERN = re.compile(r"^(?:async def|def|class) +(\w+)", re.MULTILINE)
_SETUP_PATTERN = re.compile(r"(?:(?:import|from) .*\n|[A-Z][A-Z\d_]* ?=[^(\n]*\n|\n)++")
_CODE_FENCES = ("```", "~~~")
_INDENTED_ASSERTION_PATTERN = re.compile(r"^[ \t]++(?:self\.)?assert", re.MULTILINE)
_INDENTED_START_PATTERN = re.compile(r"(?:[ \t\r]*\n)*[ \t]+\S")


class CodeScorer:
    """Gives 1 if a reply's program passes the tests, and otherwise 0 with the kind of failure.

    Args:
        options: The kind of sandbox and its limits.

    Raises:
        InputError: The chosen kind of sandbox does not work on this machine.
    """

    def __init__(self, options: SandboxOptions) -> None:
        self._runner = ProgramRunner(options)

    def validate_tests(self, tests: str, preamble: str = "") -> None:
        """Raise `ValueError` if `tests` checks nothing, or either argument is not Python."""
        _parse_source(preamble, "preamble")
        module = _parse_source(tests, "tests")
        statements = module.body
        for statement in statements:
            match statement:
                case ast.Expr(value=ast.List()):
                    raise ValueError(
                        f"line {statement.lineno} of tests is a list, whose elements would not "
                        'run. Join them with the filter join("\\n")'
                    )
                case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
                    raise ValueError(
                        f"line {statement.lineno} of tests compares __name__, which is never "
                        '"__main__", so its block would not run. Remove the condition'
                    )
                case ast.Expr(value=ast.Compare()) | ast.Assert(test=ast.Tuple()):
                    raise ValueError(
                        f"line {statement.lineno} of tests can never fail. Write it as "
                        "`assert CONDITION` or `assert CONDITION, MESSAGE`"
                    )
        if name := _find_unused_test(module):
            raise ValueError(
                f"tests defines {name} but never uses it, so its checks would not run. There is "
                "no test runner: add a call to each test function"
            )
        if not any(map(_can_check_program, statements)):
            raise ValueError(
                "tests has no statement that asserts or calls anything, so every program would "
                "pass. If it defines a test function, add a call to that function"
            )

    async def score_reply(self, reply: str, tests: str, preamble: str = "") -> Score:
        """Run `preamble`, the program in `reply` and `tests`, in that order in one namespace.

        Returns:
            The score. Its value is None if the sandbox itself failed.
        """
        program = extract_program(reply)
        if not program.strip():
            category = ExecutionStatus.EXCEPTION.value
            return Score(value=0, explanation="the reply contains no program", category=category)
        sources = {**_build_program_sources(program, preamble), "tests.py": tests}
        try:
            execution = await self._runner.run_sources(sources, is_script=False)
        except SandboxError as error:
            return Score(value=None, explanation=str(error))
        if execution.status is ExecutionStatus.PASSED:
            return Score(value=1)
        return Score(value=0, explanation=execution.error_message, category=execution.status.value)


def extract_program(reply: str) -> str:
    """Return the program in the fenced code blocks of `reply`, or `reply` if it has none.

    The program consists of the blocks with definitions, or with only imports and constants. That
    leaves out usage examples. The reply's own tests are left out too, and so is a draft whose
    definitions are all repeated later. If no block has a definition, the program is the last block.
    """
    blocks = _find_python_blocks(reply)
    blocks = [block for block in blocks if not _is_test_block(block)] or blocks
    later_names: set[str] = set()
    selected_blocks = []
    for block in reversed(blocks):
        names = set(_DEFINITION_PATTERN.findall(block))
        if names - later_names or _SETUP_PATTERN.fullmatch(block):
            selected_blocks.append(block)
        later_names |= names
    if later_names:
        return "\n".join(reversed(selected_blocks))
    return blocks[-1] if blocks else reply


def _is_test_block(block: str) -> bool:
    """Return whether `block` defines only tests. A test has an assertion inside a definition."""
    names = _DEFINITION_PATTERN.findall(block)
    has_only_tests = all(name.lower().startswith("test") for name in names)
    return bool(names and has_only_tests and _INDENTED_ASSERTION_PATTERN.search(block))


def _find_python_blocks(reply: str) -> list[str]:
    """Return the blocks marked as Python, or if there are none, those without a language."""
    if not any(fence in reply for fence in _CODE_FENCES):  # the parser is slow
        return []
    python_blocks = []
    unmarked_blocks = []
    for token in _MARKDOWN_PARSER.parse(reply):
        if token.type != "fence":
            continue
        language = token.info.strip().lower().partition(" ")[0]
        if language in _PYTHON_LANGUAGES:
            python_blocks.append(token.content)
        elif not language:
            unmarked_blocks.append(token.content)
    return python_blocks or unmarked_blocks


def _build_program_sources(program: str, preamble: str) -> dict[str, str]:
    """An indented program is the body of the preamble's last function, as base models write it."""
    if preamble and _INDENTED_START_PATTERN.match(program):
        return {"program.py": f"{preamble}\n{program}"}
    if _INDENTED_START_PATTERN.match(program):
        program = textwrap.dedent(program)
    return {"preamble.py": preamble, "program.py": program}


def _can_check_program(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return False
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"))):
            return False
    return any(isinstance(node, ast.Assert | ast.Call | ast.Raise) for node in ast.walk(statement))


def _find_unused_test(module: ast.Module) -> str | None:
    """Return the name of a function or class that has checks and that nothing refers to."""
    used_names = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    for statement in module.body:
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            continue
        has_checks = statement.name.lower().startswith("test") or any(
            isinstance(node, ast.Assert)
            or (isinstance(node, ast.Attribute) and node.attr.startswith("assert"))
            for node in ast.walk(statement)
        )
        if has_checks and statement.name not in used_names:
            return statement.name
    return None


def _parse_source(source: str, key: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return ast.parse(source)
    except SyntaxError as error:
        raise ValueError(f"{key} is not valid Python: {error.msg} on line {error.lineno}") from None
