"""Made-up names, dates and identifiers, and the text files that they draw on."""

import json
from datetime import date, timedelta
from pathlib import Path
from random import Random
from uuid import UUID

FIRST_DAY = date(2026, 3, 1)


def read_text(name: str) -> str:
    """The content of text/NAME.txt, without its final newline."""
    return (Path(__file__).parent / "text" / f"{name}.txt").read_text(encoding="utf-8").rstrip("\n")


FIRST_NAMES = read_text("first_names").splitlines()
LAST_NAMES = read_text("last_names").splitlines()


def person(rng: Random) -> str:
    return f"{rng.choice(FIRST_NAMES)} {rng.choice(LAST_NAMES)}"


def day(offset_days: int) -> str:
    """The ISO date this long after the first simulated day."""
    return str(FIRST_DAY + timedelta(offset_days))


def code(rng: Random, length: int, alphabet: str = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789") -> str:
    return "".join(rng.choices(alphabet, k=length))


def hex_id(rng: Random, length: int) -> str:
    # OTLP forbids an id of all zeros.
    return f"{rng.getrandbits(4 * length) | 1:0{length}x}"


def uuid(rng: Random) -> str:
    return str(UUID(hex_id(rng, 32)))


def skewed_choice(rng: Random, items: list):
    """Choose an item, favouring the first few, as real traffic favours a few entities."""
    return rng.choice(items[: max(3, len(items) // 40)] if rng.random() < 0.25 else items)


def as_text(value) -> str:
    """A string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
