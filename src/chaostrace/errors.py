"""Errors that the user can fix. The command line prints each as one line and exits 2."""

import difflib
from collections.abc import Iterable


class ChaostraceError(Exception):
    """Bad input or set-up. The message gives the bad value and the next step."""


class StoreError(ChaostraceError):
    """The store is busy, damaged, unwritable or from a newer release."""


class ModelError(ChaostraceError):
    """A model cannot be used: it is unreachable, unknown, or wants a key."""


def unknown(what: str, value: str, choices: Iterable[str]) -> ChaostraceError:
    """The error for a name that is not among `choices`. It suggests the closest match."""
    names = list(choices)
    nearest = difflib.get_close_matches(value.lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ChaostraceError(f"unknown {what} {value!r}.{hint} Choose from: {', '.join(names)}")


def without_secret(message: str, secret: str | None) -> str:
    """Some providers quote the caller's key in an error, and errors are printed and stored."""
    return message.replace(secret, "[redacted]") if secret else message


def check_format(holder: object, version: object, newest: int, error: type[ChaostraceError] = ChaostraceError) -> None:
    if isinstance(version, int) and version > newest:
        raise error(f"{holder} has format {version}, and this release reads up to {newest}. Upgrade chaostrace")
