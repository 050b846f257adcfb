"""Reads HTML into the parts that a review looks at."""

from dataclasses import dataclass
from html.parser import HTMLParser

_VOID_TAGS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_TEXT_TAGS = {"h1", "h2", "h3", "p", "li", "a"}


@dataclass
class Element:
    tag: str
    attributes: dict[str, str]
    text: str = ""


class Page(HTMLParser):
    """A parsed page. Parsing never fails: problems with the markup are listed in `markup_errors`."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.elements: list[Element] = []
        self.markup_errors: list[str] = []
        self._open: list[Element] = []
        try:
            self.feed(html)
            self.close()
        except (AssertionError, ValueError):  # How html.parser rejects a malformed declaration or character reference.
            self.markup_errors.append("the markup cannot be parsed")
        self.markup_errors += [f"<{element.tag}> is never closed" for element in self._open]

    def find(self, *tags: str) -> list[Element]:
        return [element for element in self.elements if element.tag in tags]

    def values(self, attribute: str, *tags: str) -> list[str]:
        return [element.attributes.get(attribute, "") for element in self.find(*tags)]

    def text_of(self, tag: str) -> str:
        return " ".join(element.text for element in self.find(tag)).strip()

    def lines(self) -> list[str]:
        """What a visitor reads, an element at a time."""
        return [" ".join(element.text.split()) for element in self.find(*_TEXT_TAGS) if element.text.strip()]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, {name: value or "" for name, value in attrs})
        self.elements.append(element)
        if tag not in _VOID_TAGS:
            self._open.append(element)

    def handle_endtag(self, tag: str) -> None:
        if self._open and self._open[-1].tag == tag:
            self._open.pop()
        elif tag not in _VOID_TAGS:
            self.markup_errors.append(f"</{tag}> does not match the open element")

    def handle_data(self, data: str) -> None:
        if self._open:
            self._open[-1].text += data
