"""Benchmarks the harness against its peers and bare HTTP loops, each as a whole process.

Usage: uv run python benchmarks/run.py [peers] [scale] [size] [--tool NAME]... [--workload TEXT]...

Each tool is installed in its own environment under ~/.cache/harness-benchmarks.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from process import aggregate_measurements, measure_command, print_table_header, print_table_row
from server import mock_server, write_sums

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
PEER_DIRECTORY = REPOSITORY_ROOT / "benchmarks/peers"
CACHE_DIRECTORY = Path.home() / ".cache/harness-benchmarks"
PREVIOUS_RELEASE_COMMIT = "f13d5f62635bcbdd6e9e9ae5cbd679a7603ef73b"

REQUIREMENTS_BY_TOOL = {
    "harness": [REPOSITORY_ROOT],
    "harness-aiohttp": [f"{REPOSITORY_ROOT}[aiohttp]"],
    "previous-release": [f"git+{REPOSITORY_ROOT.as_uri()}@{PREVIOUS_RELEASE_COMMIT}"],
    "Inspect": ["inspect-ai==0.3.299", "openai"],
    "lm-eval": ["lm-eval[api]==0.4.13"],
    "pydantic-evals": ["pydantic-evals==2.85.0", "openai"],
    "floor-httpx": ["httpx", "sniffio"],
    "floor-aiohttp": ["aiohttp"],
}
# The fastest known setting of each peer. The harness runs with its default.
BEST_CONCURRENCY_BY_TOOL = {
    "Inspect": 32,
    "lm-eval": 16,
    "pydantic-evals": 8,
    "floor-httpx": 16,
    "floor-aiohttp": 16,
}
TOOLS_WITH_TOOL_LOOP = ("harness", "harness-aiohttp", "Inspect")
OFFLINE_ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "MOCK_API_KEY": "none",
}


@dataclass
class Workload:
    """One row of the comparison.

    Attributes:
        server_options: The keyword arguments of `mock_server`.
        concurrency: The concurrency of every tool, or None for each tool's best.
        repetition_limits: Lower repetition counts for the tools that take minutes per repetition.
    """

    name: str
    item_count: int
    sample_count: int = 5
    repetition_count: int = 3
    server_options: dict = field(default_factory=dict)
    concurrency: int | None = None
    repetition_limits: dict = field(default_factory=dict)

    @property
    def tool_call_count(self):
        """The number of tool calls in each sample."""
        return self.server_options.get("tool_call_count", 0)

    def get_repetition_count(self, tool):
        if self.tool_call_count and tool not in TOOLS_WITH_TOOL_LOOP:
            return 0
        return self.repetition_limits.get(tool, self.repetition_count)


WORKLOADS = [
    Workload("one item", item_count=1, sample_count=1, repetition_count=5),
    Workload("5,000 calls, 0 ms", item_count=1000, repetition_limits={"Inspect": 1}),
    Workload(
        "5,000 calls, 200 ms, concurrency 256",
        item_count=1000,
        server_options={"latency": 0.2},
        concurrency=256,
        repetition_limits={"Inspect": 1},
    ),
    Workload(
        "500 tool loops of 3 steps",
        item_count=500,
        sample_count=1,
        server_options={"tool_call_count": 2},
        repetition_limits={"Inspect": 1},
    ),
    Workload(
        "100,000 calls, 1 KB replies",
        item_count=20_000,
        server_options={"padding": 1000},
        repetition_limits={"Inspect": 0, "pydantic-evals": 1},
    ),
]

# Each command with its repetition count. A command uses the run files of those before it.
REPETITIONS_BY_COMMAND = {
    "--help": 9,
    "run tariff -n 9": 9,
    "run tariff -n 10 -p items=100000 --out big.db": 1,
    "show big.db": 1,
    "compare big.db@3 big.db": 1,
    "export big.db": 1,
    "report big.db": 1,
    "resume big.db": 1,
    "run tariff -p items=1000000 --out wide.db": 1,
    "show wide.db": 3,
    "compare wide.db wide.db": 3,
    "export wide.db": 3,
    "report wide.db": 1,
    "resume wide.db": 3,
}


def install_requirements(tool, requirements):
    """Return the `bin` directory of the tool's environment. The harness is always reinstalled."""
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    environment = CACHE_DIRECTORY / tool
    if tool.startswith("harness") or not environment.exists():
        create_command = ["uv", "venv", "-q", "--clear", "--python", sys.executable, environment]
        subprocess.run(create_command, check=True)
    install_command = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", environment]
    install_command += ["--reinstall-package", "llm-vote-harness", *requirements]
    subprocess.run(install_command, check=True, cwd=CACHE_DIRECTORY)
    return environment / "bin"


def install_tool(tool):
    return install_requirements(tool, REQUIREMENTS_BY_TOOL[tool])


def write_task_files(directory, workload):
    task_path = write_sums(directory, workload.item_count)
    if workload.tool_call_count:
        shutil.copy(PEER_DIRECTORY / "tools.py", directory)
        task_path.write_text(task_path.read_text() + "tools: tools.py\n")
    shutil.copy(PEER_DIRECTORY / "inspect_task.py", directory)
    lm_eval_template = (PEER_DIRECTORY / "lm_eval_task.yaml").read_text()
    lm_eval_task = lm_eval_template.replace("SAMPLE_COUNT", str(workload.sample_count))
    (directory / "lm_eval_task.yaml").write_text(lm_eval_task)


def build_command(tool, bin_directory, server, workload):
    sample_count = workload.sample_count
    concurrency = workload.concurrency or BEST_CONCURRENCY_BY_TOOL.get(tool)
    if tool.startswith("harness") or tool == "previous-release":
        command = [bin_directory / "harness", "run", "sums.yaml", *server.flags, "-n", sample_count]
        if tool == "harness-aiohttp":
            command += ["--transport", "aiohttp"]
        if concurrency:
            command += ["--concurrency", concurrency]
        return command
    if tool == "Inspect":
        arguments = (
            f"eval inspect_task.py -T data_path=sums.jsonl -T sample_count={sample_count}"
            f" -T has_tool={workload.tool_call_count > 0}"
            f" --model openai-api/mock/mock --model-base-url {server.url}"
            f" --max-connections {concurrency} --display none"
            " --no-log-realtime --no-score-display --ctl-server false --log-buffer 1000"
        )
        return [bin_directory / "inspect", *arguments.split()]
    if tool == "lm-eval":
        arguments = (
            "run --model local-chat-completions --apply_chat_template --tasks lm_eval_task.yaml"
            f" --model_args model=mock,base_url={server.url}/chat/completions"
            f",num_concurrent={concurrency},tokenizer_backend=None"
        )
        return [bin_directory / "lm-eval", *arguments.split()]
    arguments = [server.url, sample_count, concurrency]
    if tool == "pydantic-evals":
        return [bin_directory / "python", PEER_DIRECTORY / "pydantic_evals_task.py", *arguments]
    library = tool.removeprefix("floor-")
    return [bin_directory / "python", PEER_DIRECTORY / "floor.py", *arguments, library]


def measure_tool(tool, bin_directory, workload, directory):
    """Run one repetition against a new mock server, and check the server's reply count."""
    with mock_server(**workload.server_options) as server:
        command = build_command(tool, bin_directory, server, workload)
        measurement = measure_command(command, directory, OFFLINE_ENVIRONMENT)
        call_count = server.fetch_counters()["replies"]
    step_count = workload.tool_call_count + 1
    expected_call_count = workload.item_count * workload.sample_count * step_count
    if call_count != expected_call_count:
        raise RuntimeError(f"{tool} made {call_count} calls; expected {expected_call_count}")
    return measurement


def compare_tools(tools, workloads, directory):
    bin_directories = {tool: install_tool(tool) for tool in tools}
    print_table_header("workload", *tools)
    for workload in workloads:
        write_task_files(directory, workload)
        measurements_by_tool = {tool: [] for tool in tools}
        # The tools are interleaved, so that changes in the machine's load affect them equally.
        for repetition in range(workload.repetition_count):
            for tool, bin_directory in bin_directories.items():
                if repetition < workload.get_repetition_count(tool):
                    measurement = measure_tool(tool, bin_directory, workload, directory)
                    measurements_by_tool[tool].append(measurement)
        cells = [
            aggregate_measurements(measurements) if measurements else "not run"
            for measurements in measurements_by_tool.values()
        ]
        print_table_row(workload.name, *cells)


def measure_large_runs(directory):
    """Time each command on this version and on the previous release, each with its own files."""
    executables = {tool: install_tool(tool) / "harness" for tool in ("harness", "previous-release")}
    for tool in executables:
        (directory / tool).mkdir()
    print_table_header("command", *executables)
    for arguments, repetition_count in REPETITIONS_BY_COMMAND.items():
        measurements_by_tool = {tool: [] for tool in executables}
        for _ in range(repetition_count):
            for tool, executable in executables.items():
                measurement = measure_command([executable, *arguments.split()], directory / tool)
                measurements_by_tool[tool].append(measurement)
        cells = map(aggregate_measurements, measurements_by_tool.values())
        print_table_row(f"`{arguments}`", *cells)


def format_total_size(paths):
    byte_count = sum(path.stat().st_size for path in paths if path.is_file())
    return f"{byte_count / 1e6:.0f} MB"


def measure_install_size(tools):
    print_table_header("tool", "packages", "size", "bytecode")
    for tool in tools:
        (site_packages,) = install_tool(tool).parent.glob("lib/*/site-packages")
        package_count = len(list(site_packages.glob("*.dist-info")))
        total_size = format_total_size(site_packages.rglob("*"))
        bytecode_size = format_total_size(site_packages.rglob("*.pyc"))
        print_table_row(tool, package_count, total_size, bytecode_size)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    suites = ["peers", "scale", "size"]
    parser.add_argument("suites", nargs="*", choices=suites, default=suites)
    parser.add_argument(
        "--tool", action="append", choices=REQUIREMENTS_BY_TOOL, help="only this tool; repeatable"
    )
    parser.add_argument(
        "--workload", action="append", help="only workloads whose name has this text; repeatable"
    )
    parser.add_argument("--repetitions", type=int, help="the maximum repetitions of a workload")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    tools = arguments.tool or list(REQUIREMENTS_BY_TOOL)
    name_filters = arguments.workload or [""]
    workloads = [
        workload for workload in WORKLOADS if any(text in workload.name for text in name_filters)
    ]
    if arguments.repetitions:
        for workload in workloads:
            workload.repetition_count = min(workload.repetition_count, arguments.repetitions)
    with tempfile.TemporaryDirectory() as directory:
        if "peers" in arguments.suites:
            compare_tools(tools, workloads, Path(directory))
        if "scale" in arguments.suites:
            measure_large_runs(Path(directory))
        if "size" in arguments.suites:
            measure_install_size(tools)


if __name__ == "__main__":
    main()
