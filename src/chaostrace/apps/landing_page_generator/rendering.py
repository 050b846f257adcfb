"""Fills the packaged HTML templates."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from string import Template

from chaostrace.apps.text import packaged_text


@dataclass(frozen=True)
class Markup:
    """HTML that came from a template. Any other value is escaped on its way into one."""

    html: str


def render(template: str, /, **values: str | Markup) -> Markup:
    escaped = {name: value.html if isinstance(value, Markup) else escape(value) for name, value in values.items()}
    return Markup(Template(packaged_text(__package__, f"templates/{template}.html")).substitute(escaped))


def joined(parts: Iterable[Markup]) -> Markup:
    return Markup("\n".join(part.html for part in parts))
