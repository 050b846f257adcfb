"""A data set as one file, and the sets that are shipped inside the package."""

import lzma
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from chaostrace.bench.datasets.card import CARD, Card, parsed_card, read_card
from chaostrace.common.installation import require_full_package
from chaostrace.errors import ChaostraceError, unknown

SUFFIX = ".tar.xz"
SHIPPED = Path(__file__).with_name("shipped")
_SUFFIXES = (SUFFIX, ".tar.gz", ".tgz", ".tar")
# Runs of one task share long texts, far apart. A large window finds them, and the quick match finder is enough.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 3, "dict_size": 64 * 2**20, "nice_len": 273, "depth": 32}]


def shipped_sets() -> dict[str, Path]:
    return {file.name.removesuffix(SUFFIX): file for file in sorted(SHIPPED.glob(f"*{SUFFIX}"))}


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and not path.is_dir()


def located(path: Path) -> Path:
    """A shipped set's archive, if `path` is its name and nothing here has that name."""
    return path if path.exists() else shipped_sets().get(str(path), path)


def find_set(name: str) -> Path:
    """A shipped set's name comes first, so that it means the same in any folder. `./NAME` is a path."""
    if name in (shipped := shipped_sets()):
        return shipped[name]
    if Path(name).exists():
        return Path(name)
    if not shipped:
        require_full_package(f"there is no {name} here, and a shipped set")
    raise ChaostraceError(f"{unknown('data set', name, shipped)}. Or give the path of a set's folder or archive")


def pack(folder: Path, archive: Path, top: str) -> None:
    """The same files give the same bytes. The card comes first, so that it can be read without the rest."""
    files = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
    with lzma.open(archive, "wb", filters=_FILTERS) as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
        for name in sorted(files, key=lambda name: (name != CARD, name)):
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = files[name].stat().st_size
            with files[name].open("rb") as content:
                tar.addfile(entry, content)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The folder that `path` is or holds. An error names the archive, and not its temporary copy."""
    if not is_archive(path):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="chaostrace-") as scratch:
        with _reading(path) as tar:
            tar.extractall(scratch, (each for each in tar if each.isfile()), filter="data")
        entries = [each for each in Path(scratch).iterdir() if not each.name.startswith(".")]
        folder = entries[0] if len(entries) == 1 and entries[0].is_dir() else Path(scratch)
        try:
            yield folder
        except ChaostraceError as error:
            raise (
                type(error)(str(error).replace(str(folder), str(path))) if str(folder) in str(error) else error
            ) from None


def card_of(path: Path) -> Card:
    """That of a folder or an archive."""
    card = None if is_archive(path) else read_card(path)
    if is_archive(path):
        with _reading(path) as tar:
            first = next((each for each in tar if each.isfile() and PurePosixPath(each.name).name == CARD), None)
            content = tar.extractfile(first) if first else None
            card = parsed_card(path / CARD, content.read()) if content else None
    if card is None:
        raise ChaostraceError(f"{path} has no {CARD}. Give a set that `chaostrace export` wrote")
    return card


@contextmanager
def _reading(path: Path) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path) as tar:
            yield tar
    except OSError as error:
        raise ChaostraceError(f"cannot unpack {path}: {error.strerror or error}") from None
    except tarfile.FilterError as error:
        raise ChaostraceError(f"cannot unpack {path}: {error}") from None
    except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error):
        raise ChaostraceError(f"{path} is cut short, damaged or not a tar archive. Get it again") from None
