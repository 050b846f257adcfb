"""Whether what an interrupted command kept still holds. A verdict on older code would be a false one."""

import os
import time
from contextlib import suppress
from pathlib import Path

KEPT_SECONDS = 24 * 3600
_SOURCE = (".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".java", ".kt", ".cs", ".rb", ".sh", ".toml", ".lock")
_PROMPTS = (".yaml", ".yml", ".md", ".jinja", ".j2", ".prompt", ".env")
_DATA = (".txt", ".json")
"""A program may write such files as it runs, so only a change after the stop is taken for an edit."""
_NOT_THE_USERS = ("node_modules", "site-packages", "__pycache__")


def why_stale(began: float, stopped: float | None, store: Path) -> str | None:
    """The arguments are times: of the first result that was kept, and of the stop, if that is known."""
    if time.time() - began > KEPT_SECONDS:
        return "it is over a day old"
    for folder, folders, files in os.walk("."):
        folders[:] = [
            name
            for name in folders
            if name[0] != "." and name not in _NOT_THE_USERS and Path(folder, name).resolve() != store.resolve()
        ]
        for name in files:
            since = began if name.endswith(_SOURCE + _PROMPTS) else stopped if name.endswith(_DATA) else None
            with suppress(OSError):
                # An empty file is most likely where this command's own output is going.
                if since and (status := Path(folder, name).stat()).st_mtime > since and status.st_size:
                    return f"{Path(folder, name)} has changed since"
    return None
