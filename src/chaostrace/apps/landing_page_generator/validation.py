"""What makes a page fit to publish: its structure, links, alt text and contrast."""

import re
from collections import Counter
from collections.abc import Iterator

from chaostrace.apps.landing_page_generator.page import Page

MIN_CONTRAST = 4.5
"""The WCAG level AA ratio for body text."""


def problems(page: Page) -> list[dict[str, str]]:
    checks = {"structure": _structure, "links": _links, "alt_text": _alt_text}
    return [{"check": name, "detail": detail} for name, check in checks.items() for detail in check(page)]


def is_web_address(url: str) -> bool:
    return re.fullmatch(r"https?://[^\s/?#]+\S*", url) is not None


def colours(page: Page) -> tuple[str, str] | None:
    """The text and background colours in the style sheet's rule for the body, if it sets both."""
    rule = re.search(r"\bbody\s*\{([^}]*)", page.text_of("style"))
    found = dict(re.findall(r"([\w-]+):\s*(#[0-9a-fA-F]{6})\b", rule[1] if rule else ""))
    return (found["color"], found["background"]) if {"color", "background"} <= found.keys() else None


def contrast_ratio(first: str, second: str) -> float:
    darker, lighter = sorted(map(_luminance, (first, second)))
    return (lighter + 0.05) / (darker + 0.05)


def _luminance(colour: str) -> float:
    channels = [byte / 255 for byte in bytes.fromhex(colour.removeprefix("#"))]
    red, green, blue = (c / 12.92 if c <= 0.04045 else float(((c + 0.055) / 1.055) ** 2.4) for c in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def _structure(page: Page) -> Iterator[str]:
    yield from page.markup_errors
    if not page.text_of("title"):
        yield "the page has no title"
    if (headlines := len(page.find("h1"))) != 1:
        yield f"the page has {headlines} main headings, and needs one"
    yield from (f"the id {name!r} is used {count} times" for name, count in _ids(page).items() if count > 1)


def _links(page: Page) -> Iterator[str]:
    ids = _ids(page)
    for link in page.find("a"):
        target = link.attributes.get("href", "")
        if not (target[1:] in ids if target.startswith("#") else is_web_address(target)):
            yield f"the link to {target!r} leads nowhere"
        if not link.text.strip():
            yield f"the link to {target!r} has no text"


def _alt_text(page: Page) -> Iterator[str]:
    for tag, attribute in (("img", "alt"), ("iframe", "title")):
        for element in page.find(tag):
            if not element.attributes.get(attribute, "").strip():
                yield f"the {tag} {element.attributes.get('src', '')!r} has no {attribute} text"


def _ids(page: Page) -> Counter[str]:
    return Counter(element.attributes["id"] for element in page.elements if "id" in element.attributes)
