"""Renders the templates. Every value is escaped unless it is `Markup`."""

from base64 import b64encode
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from harness.blocks import Block
from harness.rendering import formatting
from harness.rendering.escaping import escape_control_characters
from harness.rendering.html import render_html
from harness.rendering.svg_chart import STYLE_SHEET as CHART_STYLE_SHEET

_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def render_template(template_name: str, **values: Any) -> str:
    """Render a template of the `templates` directory."""
    return _create_environment().get_template(template_name).render(values)


def build_content_security_policy(script_name: str) -> str:
    """Allow only the page's own inline script and style sheets, and embedded images."""
    style_sheets = (_read_asset("style.css"), CHART_STYLE_SHEET)
    directives = [
        "default-src 'none'",
        f"script-src {_format_hash_source(_read_asset(script_name))}",
        f"style-src {' '.join(map(_format_hash_source, style_sheets))}",
        "img-src data:",
        "base-uri 'none'",
    ]
    return "; ".join(directives)


def _format_hash_source(content: str) -> str:
    return f"'sha256-{b64encode(sha256(content.encode()).digest()).decode()}'"


@cache
def _read_asset(name: str) -> Markup:
    return Markup((_TEMPLATE_DIRECTORY / name).read_text("utf-8"))


def _render_blocks(blocks: Iterable[Block]) -> Markup:
    return Markup(render_html(blocks))


def _escape_value(value: Any) -> Any:
    is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return escape_control_characters(value) if is_plain_text else value


@cache
def _create_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["read_asset"] = _read_asset
    environment.filters |= {
        "render_blocks": _render_blocks,
        "format_cost": formatting.format_cost,
        "format_count": formatting.format_count,
        "format_difference": formatting.format_difference,
        "format_interval": formatting.format_interval,
        "format_proportion": formatting.format_proportion,
        "format_quantity": formatting.format_quantity,
        "format_score": formatting.format_score,
    }
    return environment
