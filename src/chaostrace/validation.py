"""Pydantic's complaints, in words."""

from pydantic import ValidationError


def explained(error: ValidationError) -> str:
    """The first complaint, on one line, with its place and the value that was given."""
    first = error.errors()[0]
    place = ".".join(str(part) for part in first["loc"])
    if first["type"] == "missing":
        return f"{place} is missing"
    if first["type"] == "value_error":
        return f"{place}: {first['msg'].removeprefix('Value error, ')}".removeprefix(": ")
    wanted = {"model_type": "Input should be a mapping", "tuple_type": "Input should be a list"}
    message = wanted.get(first["type"], first["msg"]).removeprefix("Input ")
    given = first["input"]
    shown = repr(given)[:60] if isinstance(given, str | int | float | None) else f"a {type(given).__name__}"
    return f"{place} {message}, not {shown}".strip()
