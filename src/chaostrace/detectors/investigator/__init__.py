"""The `investigator` detector: a model looks into a trace with read-only tools, for a bounded number of steps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from chaostrace.detectors.answers import (
    answer_format,
    answer_schema,
    conditions,
    last_object_with,
    legend,
    object_schema,
    prompt,
    read_answer,
)
from chaostrace.detectors.baseline import ids_of
from chaostrace.detectors.content import cut
from chaostrace.detectors.diagnosis import Diagnosis, InvestigationStep, Usage
from chaostrace.detectors.investigator.tools import Tools
from chaostrace.detectors.language_model import ContextExceeded, LanguageModel, RequestRefused
from chaostrace.detectors.views import CHARACTERS_PER_TOKEN, render
from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.trace import Trace

MOST_STEPS = 6
_INSTRUCTION_AND_REPLY_TOKENS = 1_600
_LONGEST_OUTLINE_CHARACTERS = 30_000
_LONGEST_RESULT_CHARACTERS = 6_000
_SMALLEST_CHARACTERS = 1_000
_FAULTS = tuple(BENCHMARK_FAULTS.values())


@dataclass(frozen=True)
class Investigator:
    """Half of the context is for the trace's outline, and half for results. If it is refused, both are halved."""

    model: LanguageModel
    source_folder: Path | None = None

    def __call__(self, trace: Trace, *, baseline: Sequence[Trace] = (), reference: Trace | None = None) -> Diagnosis:
        tools = Tools(trace, baseline, reference, self.source_folder)
        room = int((self.model.context_tokens - _INSTRUCTION_AND_REPLY_TOKENS) * CHARACTERS_PER_TOKEN)
        room = min(room, 2 * max(_LONGEST_OUTLINE_CHARACTERS, MOST_STEPS * _LONGEST_RESULT_CHARACTERS))
        usages: list[Usage] = []
        diagnosis = Diagnosis(trace_id=trace.trace_id, failure="the trace does not fit the model's context")
        while room >= _SMALLEST_CHARACTERS:
            try:
                diagnosis = self._investigate(tools, room, usages, ids_of(trace, reference, baseline))
            except ContextExceeded:
                room //= 2
                continue
            except RequestRefused as refusal:
                diagnosis = Diagnosis(trace_id=trace.trace_id, failure=f"the request was refused: {refusal}")
            break
        return diagnosis.model_copy(update={"usage": sum(usages, Usage())})

    def _investigate(self, tools: Tools, room: int, usages: list[Usage], about: Sequence[str] | None) -> Diagnosis:
        trace = tools.trace
        outline = render(trace, "structured", room // 2, reference=tools.reference, baseline=tools.baseline)
        actions = "\n".join(
            f"- {name}: {' '.join(str(action.__doc__).split())}" for name, action in tools.offered.items()
        )
        system = prompt(
            "investigator_system",
            conditions=conditions(_FAULTS),
            legend=legend("structured"),
            steps=str(MOST_STEPS),
            actions=actions,
        )
        schema = object_schema(
            action={"type": "string", "enum": [*tools.offered, "answer"]}, argument={"type": "string", "maxLength": 400}
        )
        messages = [{"role": "system", "content": system}]
        latest = prompt("investigator_question", trace=outline.text)
        steps: list[InvestigationStep] = []
        while len(steps) < MOST_STEPS:
            completion = self.model.ask([*messages, {"role": "user", "content": latest}], schema, about)
            usages.append(completion.usage)
            asked = last_object_with("action", completion.text)
            action, argument = str(asked.get("action")), str(asked.get("argument", ""))
            # Decoding is greedy, so a model that repeats a step would go on repeating it.
            if action not in tools.offered or any((action, argument) == (s.action, s.argument) for s in steps):
                break
            result = cut(tools.use(action, argument), room // 2 // MOST_STEPS)
            steps.append(InvestigationStep(action=action, argument=argument, result=result))
            messages.append({"role": "user", "content": latest})
            messages.append({"role": "assistant", "content": json.dumps({"action": action, "argument": argument})})
            latest = prompt("investigator_result", result=result)

        question = f"{latest}\n{prompt('investigator_answer', answer_format=answer_format())}"
        completion = self.model.ask([*messages, {"role": "user", "content": question}], answer_schema(_FAULTS), about)
        usages.append(completion.usage)
        diagnosis = read_answer(trace, completion, _FAULTS)
        if any(finding.span_id is None for finding in diagnosis.findings):
            diagnosis = Diagnosis(trace_id=trace.trace_id, failure="the answer cites no span of this trace")
        return diagnosis.model_copy(update={"steps": tuple(steps), "shortened": outline.shortened})
