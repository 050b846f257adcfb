"""The errors of an application's tools, in the words of the one client library and database that it is built on."""

from typing import Any

from chaostrace.apps.text import packaged_json

OUTAGES = ("unavailable", "crash", "denied", "throttled")


def refusals(app: str) -> list[str]:
    """How a healthy tool says that the same request must be sent again."""
    return [text for library in _libraries(app) for text in library.get("ask_again", ())]


def outages(app: str, kind: str, *, held_out: bool) -> list[str]:
    """Cases of the test split draw from the held-out wordings too."""
    sides = ("train", "test") if held_out else ("train",)
    return [text for library in _libraries(app) if kind in library for side in sides for text in library[kind][side]]


def seconds_to_fail(error: str) -> float:
    """An error that tells of a timeout, or of retries, comes only after them."""
    return sum(seconds for words, seconds in _backends()["seconds_to_fail"].items() if words in error)


def _libraries(app: str) -> list[dict[str, Any]]:
    known = _backends()
    return [known["libraries"][name] for name in known["apps"].get(app, known["other_apps"])]


def _backends() -> Any:
    return packaged_json(__package__, "backends.json")
