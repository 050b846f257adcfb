"""A run's own scratch folder."""

from dataclasses import dataclass
from pathlib import Path

MAX_FILE_CHARACTERS = 1_000_000


class PathRefused(ValueError):
    """A path leaves the workspace, or cannot be read or written there."""


@dataclass(frozen=True)
class Workspace:
    """Error messages name only the relative path, so that the folder's real location stays out of traces."""

    root: Path

    def path(self, relative: str) -> Path:
        root = self.root.resolve()
        try:
            path = (root / relative).resolve()
        except (OSError, ValueError) as error:
            raise PathRefused(f"{relative!r} is not a valid path") from error
        if root not in path.parents:
            raise PathRefused(f"{relative!r} is outside the workspace")
        return path

    def write(self, relative: str, text: str) -> None:
        path = self.path(relative)
        if len(text) > MAX_FILE_CHARACTERS:
            raise PathRefused(f"{relative!r} would exceed {MAX_FILE_CHARACTERS} characters")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        except OSError as error:
            raise PathRefused(f"cannot write {relative!r}: {error.strerror}") from error

    def read(self, relative: str) -> str:
        try:
            return self.path(relative).read_text("utf-8")
        except OSError as error:
            raise PathRefused(f"cannot read {relative!r}: {error.strerror}") from error

    def files(self, pattern: str) -> list[str]:
        """The files that match one of the application's own glob patterns, sorted."""
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.glob(pattern) if path.is_file())
