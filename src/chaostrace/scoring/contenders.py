"""Opens the detectors that a command names."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from chaostrace.common.plugins import registered
from chaostrace.detectors.catalogue import DESCRIPTIONS, Contender, contenders
from chaostrace.detectors.language_model import LanguageModel
from chaostrace.detectors.views import View
from chaostrace.scoring.outside_detectors import DEFAULT_TIMEOUT_SECONDS, ENTRY_POINTS, OutsideDetector


@contextmanager
def open_contenders(
    names: Sequence[str],
    model: LanguageModel | None,
    view: View,
    settings: Sequence[str] = (),
    timeout_seconds: float | None = None,
    source_folder: Path | None = None,
) -> Iterator[list[Contender]]:
    """Built-in detectors go by name, and a user's own by `module:name` or its entry point."""
    with ExitStack() as exits:
        outside = []
        for name in dict.fromkeys(name for name in names if name not in DESCRIPTIONS):
            if source := name if ":" in name else registered(ENTRY_POINTS).get(name):
                detector = OutsideDetector(source, timeout_seconds or DEFAULT_TIMEOUT_SECONDS)
                exits.callback(detector.close)
                detector.load()
                outside.append(Contender(name, detector, is_outside=True))
        yield contenders(names, model, view, settings, outside, source_folder)
