"""The digests in a card, which show that a set is the one that was published."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from chaostrace.common.display import counted
from chaostrace.errors import ChaostraceError

README = "README.md"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_ON_PURPOSE = "Get the set again. To use a changed set on purpose, remove `digests` from its card.json"


def digest_of(file: Path) -> str:
    """SHA-256. Text counts as we write it, with no byte order mark and LF line ends, since git on Windows adds CR."""
    with file.open("rb") as content:
        if file.suffix == ".parquet":
            return hashlib.file_digest(content, "sha256").hexdigest()
        digest = hashlib.sha256()
        for number, line in enumerate(content):
            digest.update((line if number else line.removeprefix(_BYTE_ORDER_MARK)).replace(b"\r\n", b"\n"))
        return digest.hexdigest()


def digests_in(folder: Path) -> dict[str, str]:
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
    return {name: digest_of(files[name]) for name in sorted(files)}


def digest_of_set(card: Mapping[str, Any]) -> str:
    """It covers the card, and through the card every file. What quotes it is left out: the citation and the README."""
    covered = {key: value for key, value in card.items() if key not in ("digest", "citation")}
    covered["digests"] = {name: digest for name, digest in card["digests"].items() if name != README}
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def check_card(path: Path, card: Mapping[str, Any]) -> None:
    if card.get("digests") and card.get("digest") != digest_of_set(card):
        raise ChaostraceError(f"{path} has changed since it was written: it does not match its digest. {_ON_PURPOSE}")


def check_files(folder: Path, digests: Mapping[str, str], read: Iterable[Path], may_lack: Iterable[str]) -> None:
    """`read` are the files that would be read as part of the set. A card with no digests vouches for nothing."""
    if not digests:
        return
    try:
        # A card is untrusted, so its names are only looked up among the folder's own files.
        present = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
        flaws = {
            "changed": [name for name in digests if name in present and digest_of(present[name]) != digests[name]],
            "removed": sorted(digests.keys() - present.keys() - set(may_lack)),
            "added": sorted({file.relative_to(folder).as_posix() for file in read if file.is_file()} - digests.keys()),
        }
    except OSError as error:
        raise ChaostraceError(f"cannot read {error.filename}: {error.strerror}") from None
    told = [
        f"{names[0]} was {how}" if len(names) == 1 else f"{counted(len(names), 'file')} were {how}, such as {names[0]}"
        for how, names in flaws.items()
        if names
    ]
    if told:
        raise ChaostraceError(f"{folder} does not match the digests in its card: {'; '.join(told)}. {_ON_PURPOSE}")
