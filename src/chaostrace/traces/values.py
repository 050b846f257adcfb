"""Values that any JSON encoder or database will take."""

import json
import math
from typing import Any

MAX_DEPTH = 128
"""How far lists and objects may nest inside one attribute or one piece of content."""


class TooDeepError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels")


def well_formed(text: str) -> str:
    """Replace lone surrogates with U+FFFD. JavaScript leaves one when it cuts a string inside an emoji."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def portable(value: Any, depth: int = 0) -> Any:
    """`value` with well-formed text, and with NaN and the infinities as the strings that OTLP/JSON uses for them."""
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if not isinstance(value, dict | list):
        return value
    if depth > MAX_DEPTH:
        raise TooDeepError
    if isinstance(value, list):
        return [portable(item, depth + 1) for item in value]
    return {well_formed(key): portable(item, depth + 1) for key, item in value.items()}


def decoded(value: Any) -> Any:
    """What a string of JSON holds. Anything else comes back as it is, as does JSON that a length limit has cut."""
    if not isinstance(value, str):
        return value
    try:
        return portable(json.loads(value))
    except (ValueError, RecursionError):
        return value


def as_text(value: Any) -> str | None:
    """Text as it is, and any other value as JSON."""
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
