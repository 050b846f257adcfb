"""Hooks functions whose names are known from the start, as their modules are loaded.

It works on compiled code, after the usual loader has cached it, so no altered bytecode is ever written.
"""

from __future__ import annotations

import functools
import os
import runpy
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType

from .hooks import HOOKS
from .link import ADDRESS_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def hook_on_load(functions: dict[str, str], tools: dict[str, list[str]]) -> None:
    HOOKS.expect(functions, tools)
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        code = usual(loader, fullname)
        return code and HOOKS.in_module(code, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    run_code = runpy._run_code  # type: ignore[attr-defined]

    def run_hooked(code: CodeType, namespace: Any, given: Any = None, name: Any = None, *more: Any, **keys: Any) -> Any:
        """A worker that multiprocessing spawns loads its parent's script this way."""
        is_script = name == "__mp_main__" and not (more and more[0])
        return run_code(HOOKS.in_module(code, name) if is_script else code, namespace, given, name, *more, **keys)

    runpy._run_code = run_hooked  # type: ignore[attr-defined]
    if tools:
        _reach_children()
    if sys.argv and os.path.isfile(sys.argv[0]):
        sys.path_hooks.insert(0, _Script)


def _reach_children() -> None:
    """In a replay, a tool must not run in a child process either, even one that is given an environment of its own."""
    import subprocess

    usual, address = subprocess.Popen.__init__, os.environ.get(ADDRESS_VARIABLE, "")
    startup = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")

    @functools.wraps(usual)
    def start(process: Any, *given: Any, **named: Any) -> None:
        if (own := named.get("env")) is not None:
            own = {os.fsdecode(name): os.fsdecode(value) for name, value in own.items()}
            path = os.pathsep.join(filter(None, (startup, own.get("PYTHONPATH"))))
            named["env"] = own | {ADDRESS_VARIABLE: address, "PYTHONPATH": path}
        usual(process, *given, **named)

    subprocess.Popen.__init__ = start  # type: ignore[method-assign, assignment]


class _Script:
    """Python compiles a script without a loader, but first asks if its path is a place to import `__main__` from."""

    def __init__(self, path: str) -> None:
        if os.path.abspath(path) != os.path.abspath(sys.argv[0]):
            raise ImportError(path)
        sys.path_hooks.remove(_Script)
        self._path, self._loader = path, SourceFileLoader("__main__", path)
        try:
            code = self._loader.source_to_code(self._loader.get_data(path), path)
        except (OSError, SyntaxError, ValueError):
            raise ImportError(path) from None  # Python will say so itself, or run it as an archive.
        self._code = HOOKS.in_module(code, "__main__")
        if self._code is code:
            raise ImportError(path)

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, origin=self._path) if name == "__main__" else None  # type: ignore[arg-type]

    def get_code(self, name: str) -> CodeType:
        return compile("__loader__.run(globals())", "<chaostrace>", "exec")

    def run(self, namespace: dict[str, Any]) -> None:
        """From here on, all is as it is for any script."""
        sys.path[:1] = [] if getattr(sys.flags, "safe_path", False) else [os.path.dirname(os.path.realpath(self._path))]
        sys.path_importer_cache.pop(self._path, None)
        namespace.update(__spec__=None, __package__=None, __loader__=self._loader)
        exec(self._code, namespace)
