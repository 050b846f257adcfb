"""Packaged files, and the messages that agents exchange: prose with JSON objects in it."""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import Any

FAILED = "FAILED:"
"""How a model starts its reply when it cannot do the job."""
MEMORY_HEADING = "\n\nFrom memory: "
"""What follows it in a system prompt differs between conversations."""


@cache
def packaged_text(package: str, path: str) -> str:
    return resources.files(package).joinpath(path).read_text("utf-8").strip()


@cache
def packaged_json(package: str, path: str) -> Any:
    """The result is cached and shared between runs, so it must not be changed."""
    return json.loads(packaged_text(package, path))


def with_data(prose: str, data: Mapping[str, Any]) -> str:
    return f"{prose}\n{json.dumps(data, ensure_ascii=False)}"


def data_in(text: str) -> dict[str, Any]:
    """The JSON objects in `text`, merged. Later keys win, and text with no object gives an empty one."""
    merged: dict[str, Any] = {}
    decoder = json.JSONDecoder()
    position = 0
    while (start := text.find("{", position)) >= 0:
        try:
            found, position = decoder.raw_decode(text, start)
            merged.update(found)
        except (ValueError, RecursionError):
            position = start + 1
    return merged


def bullets_in(text: str) -> list[str]:
    return [line[2:].strip() for line in text.splitlines() if line.startswith("- ")]


def first_objection(patterns: Mapping[str, str], content: str) -> str | None:
    """The first reason whose pattern is in `content`."""
    return next((reason for reason, pattern in patterns.items() if re.search(pattern, content, re.I)), None)
