"""What an audit reports."""

from pydantic import BaseModel


class Check(BaseModel):
    name: str
    passed: bool
    detail: str
    accuracy: float | None = None
    chance: float | None = None
    examples: list[str] = []
    easy: bool = False
    """The shortcut works, and the check passes only because this profile does not claim to defeat it."""


class Audit(BaseModel):
    passed: bool
    cases: int
    model: str | None
    checks: list[Check]
