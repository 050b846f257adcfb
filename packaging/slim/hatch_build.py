"""Adds the shared source to this distribution. A symbolic link would not survive a checkout on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        is_unpacked_sdist = (here / "PKG-INFO").exists()
        source = here / "chaostrace" if is_unpacked_sdist else here.parents[1] / "src" / "chaostrace"
        build_data["force_include"][str(source)] = "chaostrace"
