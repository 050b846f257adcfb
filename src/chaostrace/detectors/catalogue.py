"""The built-in detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from chaostrace.detectors.chance import guess
from chaostrace.detectors.diagnosis import SETTINGS, Detector, Setting
from chaostrace.detectors.evidence import evidence
from chaostrace.detectors.investigator import MOST_STEPS, Investigator
from chaostrace.detectors.language_model import LanguageModel
from chaostrace.detectors.llm import LlmDetector
from chaostrace.detectors.rules import rules
from chaostrace.detectors.structure import structure
from chaostrace.detectors.views import View
from chaostrace.errors import ChaostraceError, unknown

DESCRIPTIONS = {
    "evidence": "Learns what is normal from clean runs, and blames the origin of what departs from it",
    "rules": "Plain thresholds on errors, durations, sizes, repeats and result keys",
    "structure": "The floor: a short script that reads only names, sizes, times and equality",
    "llm": "A model reads the trace and ranks the fault types. Needs --detector-model",
    "investigator": "A model reads spans, queries runs in SQL and reads source, step by step. Needs --detector-model",
    "random": "A chance line: any condition, and any component",
}


@dataclass(frozen=True)
class Contender:
    name: str
    detector: Detector
    settings: Sequence[Setting] = SETTINGS
    variant: str = ""
    model: LanguageModel | None = None
    learns_from_baseline: bool = True
    most_model_calls: int = 1
    is_outside: bool = False
    """It is a user's own, which runs in other processes and may spend money."""

    def for_repeat(self, repeat: int) -> Detector:
        """A repeat asks the model again. From the same cache it could only agree with the first."""
        if isinstance(self.detector, LlmDetector | Investigator):
            return replace(self.detector, model=self.detector.model.for_repeat(repeat))
        return self.detector


def contenders(
    names: Sequence[str],
    model: LanguageModel | None,
    view: View,
    settings: Sequence[str] = (),
    outside: Sequence[Contender] = (),
    source_folder: Path | None = None,
) -> list[Contender]:
    """The named detectors. With no names: the usual ones that can run. `settings` narrows those that each runs in."""
    available = [
        Contender("evidence", evidence),
        Contender("rules", rules),
        Contender("structure", structure),
        Contender("random", guess, ("single",)),
    ]
    if model:
        compares = view == "structured"  # No other view has a use for the baseline.
        available.append(
            Contender(
                "llm",
                LlmDetector(model, view),
                SETTINGS if compares else ("single", "reference"),
                f"{model.name}, {view}",
                model=model,
                learns_from_baseline=compares,
            )
        )
    by_name_only = []
    if model:
        investigator = Investigator(model, source_folder)
        by_name_only.append(
            Contender("investigator", investigator, SETTINGS, model.name, model, most_model_calls=MOST_STEPS + 1)
        )
    by_name = {contender.name: contender for contender in (*available, *by_name_only, *outside)}
    for name in names:
        if name not in DESCRIPTIONS and name not in by_name:
            raise ChaostraceError(f"{unknown('detector', name, DESCRIPTIONS)}. Give your own as module:function")
        if name not in by_name:
            raise ChaostraceError(f"the {name} detector needs --detector-model")
    for setting in settings:
        if setting not in SETTINGS:
            raise unknown("setting", setting, SETTINGS)
    narrowed = [
        replace(contender, settings=[each for each in contender.settings if not settings or each in settings])
        for contender in [by_name[name] for name in dict.fromkeys(names)] or available
    ]
    if not any(contender.settings for contender in narrowed):
        raise ChaostraceError(f"{', '.join(names)} cannot run in the setting {', '.join(settings)}")
    return narrowed
