"""Adds the shared source to this distribution. A symbolic link would not survive a checkout on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        is_unpacked_sdist = (here / "PKG-INFO").exists()
        source = here / "chaostrace" if is_unpacked_sdist else here.parents[1] / "src" / "chaostrace"
        # The shipped data sets would be most of its size.
        for file in source.rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts and not file.name.endswith(".tar.xz"):
                build_data["force_include"][str(file)] = f"chaostrace/{file.relative_to(source).as_posix()}"
