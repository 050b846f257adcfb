"""A base for plan models that refuse unknown keys. If a misspelt `target` were ignored, a rule would hit every call."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from chaostrace.errors import ChaostraceError, unknown


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _are_patterns(patterns: tuple[str, ...]) -> tuple[str, ...]:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    return patterns


Texts = Annotated[tuple[str, ...], BeforeValidator(as_list)]
"""One text, or a list of them."""
Patterns = Annotated[Texts, AfterValidator(_are_patterns)]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def shapes_for(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The types of those fields whose type depends on what the other fields are given."""
        return {}

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        check_keys(given, cls.model_fields, "key")
        for key, value in given.items():
            if value is None and not cls.model_fields[key].is_required() and cls.model_fields[key].default == "*":
                raise ChaostraceError(f"{key} is empty. Give a name or a glob, or leave it out to match all")
        # YAML reads a heading with nothing under it as null.
        return {key: value for key, value in given.items() if value is not None}


def check_keys(given: Mapping[Any, Any], known: Collection[str], what: str) -> None:
    for key in given:
        if key not in known:
            raise unknown(what, str(key), known)
