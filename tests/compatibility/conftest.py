import sys
from pathlib import Path

# `generate_fixtures.py` runs as a script, so the modules that it shares are imported by name.
sys.path.insert(0, str(Path(__file__).parent))

# The released example plug-in has tests of its own, which `test_released_usage.py` runs.
collect_ignore = ["fixtures"]
