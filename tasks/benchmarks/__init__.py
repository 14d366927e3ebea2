"""Public benchmarks, as task files that load the data from their publishers."""

from pathlib import Path

_DIRECTORY = Path(__file__).parent

ARC_CHALLENGE = _DIRECTORY / "arc_challenge.yaml"
ARC_EASY = _DIRECTORY / "arc_easy.yaml"
BBH = _DIRECTORY / "bbh.yaml"
GSM8K = _DIRECTORY / "gsm8k.yaml"
HUMANEVAL = _DIRECTORY / "humaneval.yaml"
MATH500 = _DIRECTORY / "math500.yaml"
MBPP = _DIRECTORY / "mbpp.yaml"
MGSM = _DIRECTORY / "mgsm.yaml"
MMLU = _DIRECTORY / "mmlu.yaml"
MMLU_PRO = _DIRECTORY / "mmlu_pro.yaml"
