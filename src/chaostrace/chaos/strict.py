"""Settings in which a misspelt key is an error. Ignored, it would make a rule hit every call."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from chaostrace.errors import ChaostraceError, unknown


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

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
