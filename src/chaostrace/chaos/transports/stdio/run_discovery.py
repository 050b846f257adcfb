"""How `wrap` finds the current run. MCP clients strip a server's environment, so runs leave their address in a file."""

import json
import os
import stat
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from chaostrace.errors import ChaostraceError


@contextmanager
def announced(address: str, plan_path: Path | None, pid: int) -> Iterator[None]:
    """The descendants of the process `pid` will find `address`."""
    folder = _folder()
    folder.mkdir(mode=0o700, exist_ok=True)
    if not _is_private(folder):
        raise ChaostraceError(f"{folder} must be a folder that only you can use. Remove it")
    for stale in folder.glob("*.json"):
        if not psutil.pid_exists(_pid(stale)):
            stale.unlink(missing_ok=True)
    notice = folder / f"{pid}-{address.partition('/')[0]}.json"
    notice.write_text(json.dumps({"address": address, "plan": plan_path and str(plan_path.resolve())}))
    try:
        yield
    finally:
        notice.unlink(missing_ok=True)


def ancestors() -> list[int]:
    """This process's ancestors, nearest first."""
    return [parent.pid for parent in psutil.Process().parents()]


def find_run(ancestor_pids: Sequence[int], plan_path: Path) -> str | None:
    """The address of the run that started this process, or else of the only run of the same plan."""
    notices = []
    for file in _folder().glob("*.json") if _is_private(_folder()) else ():
        with suppress(OSError, ValueError):  # A run may end, or be halfway through starting.
            if psutil.pid_exists(_pid(file)):
                notices.append((_pid(file), -file.stat().st_mtime_ns, json.loads(file.read_bytes())))
    above = [(ancestor_pids.index(pid), age, notice["address"]) for pid, age, notice in notices if pid in ancestor_pids]
    same_plan = [notice["address"] for *_, notice in notices if notice["plan"] == str(plan_path.resolve())]
    return str(min(above)[2]) if above else str(same_plan[0]) if len(same_plan) == 1 else None


def _folder() -> Path:
    # TMPDIR is not used, since MCP clients strip that variable too.
    if hasattr(os, "getuid"):
        return Path(f"/tmp/chaostrace-{os.getuid()}")
    return Path(tempfile.gettempdir(), "chaostrace")


def _is_private(folder: Path) -> bool:
    with suppress(OSError):
        status = folder.lstat()
        is_ours = not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
        return stat.S_ISDIR(status.st_mode) and is_ours
    return False


def _pid(notice: Path) -> int:
    digits = notice.name.partition("-")[0]
    return int(digits) if digits.isdecimal() else -1
