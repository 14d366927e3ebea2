"""Prints blocks to stdout: styled on a colour terminal, and as plain text otherwise."""

import os
import sys
from collections.abc import Iterable

from harness.blocks import Block
from harness.rendering.text import render_text


def is_color_disabled() -> bool:
    """Return whether the environment turns off colour (NO_COLOR or TERM=dumb)."""
    return bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"


def print_blocks(blocks: Iterable[Block]) -> None:
    """Print `blocks` to stdout. rich is imported only for a colour terminal."""
    if sys.stdout.isatty() and not is_color_disabled():
        from harness.rendering.styled import print_styled_blocks

        print_styled_blocks(blocks, sys.stdout)
    else:
        print(render_text(blocks))
