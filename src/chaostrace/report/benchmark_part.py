"""A benchmark's scores and cases, for the page."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chaostrace.bench.results import CHANCE_LINES, Results, score_dataset
from chaostrace.bench.selection import Selection
from chaostrace.bench.stored_cases import Dataset, selected_attempts
from chaostrace.detectors.diagnosis import SETTINGS, Diagnosis
from chaostrace.models.names import made_by
from chaostrace.report.detail import Detail
from chaostrace.scoring.comparison import Gain, reference_gains
from chaostrace.scoring.judging import judge
from chaostrace.scoring.labels import Label
from chaostrace.scoring.metrics import Answers, Score, in_order
from chaostrace.store.ledger import Entrant, Ledger
from chaostrace.store.sources import each_trace

_AT_A_TIME = 30
_NO_ANSWER = "it gave no answer for this case"


def title_of(who: Entrant | Score | Gain) -> str:
    setting = "reference" if isinstance(who, Gain) else who.setting
    return f"{Entrant(who.detector, who.variant or '', '').title}, {setting}"


def merit(score: Score) -> float:
    """The share of faults that it gets right, less that of controls that it gets wrong."""
    return round((score.joint_top1 or 0) - score.wrong_on_controls, 9)


@dataclass(frozen=True)
class BenchmarkPart:
    store: Path
    dataset: Dataset
    results: Results
    scores: Sequence[Score]
    """The detectors' scores, best first, without the `random` and `prior` rows."""
    answers: Mapping[str, Sequence[Answers]]
    """The repeats of each of `scores`, by its title."""

    @classmethod
    def of(cls, store: Path, dataset: Dataset, results: Results | None = None) -> "BenchmarkPart":
        results = results or score_dataset(store, dataset)
        scores = [each for each in results.scores if each.detector not in CHANCE_LINES] or results.scores[:1]
        scores.sort(
            key=lambda each: (-merit(each), each.detector != "evidence", -SETTINGS.index(each.setting or "single"))
        )
        stored = Ledger(store).diagnoses({label.trace_id for label in dataset.labels})
        by_title = {title_of(entrant): repeats for entrant, repeats in stored.items()}
        answers = {title_of(each): by_title.get(title_of(each), [{}]) for each in scores}
        return cls(store, dataset, results, scores, answers)

    @property
    def leader(self) -> str:
        """The title of the best detector, whose answers the page opens with."""
        return title_of(self.scores[0])

    @property
    def equals(self) -> list[Score]:
        """Those that are level with the leader."""
        return [each for each in self.scores[1:] if merit(each) == merit(self.scores[0])]

    @property
    def weakest(self) -> list[str]:
        """The faults that the leader finds least often, unless it finds them all."""
        recall = self.scores[0].per_fault
        return [fault for fault, rate in recall.items() if rate == min(recall.values()) < 1]

    def rival_of(self, gain: Gain) -> str:
        """The title of the score that the gain is measured over."""
        full = next(each for each in self.scores if title_of(each) == title_of(gain))
        lesser = (each for each in self.scores if each.setting == gain.over)
        return next(title_of(each) for each in lesser if any(reference_gains([full, each])))

    @property
    def chance(self) -> list[Score]:
        return [each for each in self.results.scores if each.detector in CHANCE_LINES]

    @property
    def has_rival_variants(self) -> bool:
        """Whether a detector and a setting are not enough to tell the scores apart."""
        return len({(each.detector, each.setting) for each in self.scores}) < len(self.scores)

    @property
    def faults(self) -> list[str]:
        return in_order(fault for score in self.scores for fault in score.per_fault)

    @property
    def every_answer(self) -> list[str]:
        return in_order(answer for score in self.scores for answer in self.answers_given(score))

    def answers_given(self, score: Score) -> list[str]:
        return in_order([*score.confusion, *(answer for row in score.confusion.values() for answer in row)])

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "id": label.trace_id,
                "app": label.app,
                "verdict": label.verdict,
                "faults": [[fault.fault, fault.component] for fault in label.faults],
                "severity": label.severity,
                "answers": [[_answer(label, each) for each in repeats] for repeats in self.answers.values()],
            }
            for label in self.dataset.labels
        ]

    def details(self) -> Iterator[Detail]:
        """The cases that the leading detector got wrong come first, in case not all of them fit."""
        leading = self.answers[self.leader][0]
        passes = {
            f"{name}, repeat {number}" if number > 1 else name: answers
            for name, repeats in self.answers.items()
            for number, answers in enumerate(repeats, 1)
        }
        labels = sorted(self.dataset.labels, key=lambda label: judge(label, leading.get(label.trace_id)).is_right)
        records = {
            run.trace_id: (run.broken_promise, run.injections, run.plan is not None)
            for run in selected_attempts(self.store, self.dataset.benchmark, Selection())
        }
        for start in range(0, len(labels), _AT_A_TIME):
            batch = labels[start : start + _AT_A_TIME]
            ids = list({each: None for label in batch for each in (label.trace_id, label.reference_id) if each})
            traces = {trace.trace_id: trace for trace in each_trace(self.store, ids)}
            for label in batch:
                broken_promise, injections, has_plan = records[label.trace_id]
                facts = {
                    "Application": label.app,
                    "Task": label.task,
                    "Verdict": label.verdict,
                    "Broken promise": broken_promise,
                    "Made by": made_by(label.model),
                }
                truth = []
                for index, fault in enumerate(label.faults):
                    hit = next((each for each in injections if each.rule == index and each.outcome == "applied"), None)
                    truth.append(fault.model_dump() | ({"before": hit.before, "after": hit.after} if hit else {}))
                verb = "reproduce" if has_plan else "show"
                given = {
                    name: each.get(label.trace_id) or Diagnosis(trace_id=label.trace_id, failure=_NO_ANSWER)
                    for name, each in passes.items()
                }
                yield Detail(
                    traces[label.trace_id],
                    None if label.reference_id == label.trace_id else traces.get(label.reference_id or ""),
                    " and ".join(f"{fault.fault} in {fault.component}" for fault in label.faults) or "A control",
                    [(name, value) for name, value in facts.items() if value],
                    given,
                    truth,
                    command=f"chaostrace {verb} {label.trace_id} --store {shlex.quote(str(self.store))}",
                    rightness={name: judge(label, each).is_right for name, each in given.items()},
                )


def _answer(label: Label, answers: Answers) -> list[Any]:
    """Whether the diagnosis is right, whether its fault is, its findings in words, and its cells of the confusion."""
    judged = judge(label, answers.get(label.trace_id))
    said = ", then ".join(f"{each.fault} in {each.component}" for each in judged.findings[:3])
    said += f", and {len(judged.findings) - 3} more" * (len(judged.findings) > 3)
    is_type_right = judged.type_within(1) if label.faults else judged.is_right
    return [
        judged.is_right,
        is_type_right,
        said or ("healthy" if judged.answered else "no answer"),
        list(judged.confusions()),
    ]
