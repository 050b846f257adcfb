"""The `llm` detector, AgentChaosBench's method: a model reads the trace, zero-shot, and ranks the fault types."""

from collections.abc import Sequence
from dataclasses import dataclass

from chaostrace.detectors.answers import answer_format, answer_schema, conditions, legend, prompt, read_answer
from chaostrace.detectors.baseline import ids_of
from chaostrace.detectors.diagnosis import Diagnosis
from chaostrace.detectors.language_model import ContextExceeded, LanguageModel, RequestRefused
from chaostrace.detectors.views import CHARACTERS_PER_TOKEN, View, render
from chaostrace.detectors.views.unusual import BASELINE_RUNS
from chaostrace.taxonomy import BENCHMARK_FAULTS
from chaostrace.traces.trace import Trace

_INSTRUCTION_AND_REPLY_TOKENS = 1_200
_SMALLEST_CHARACTERS = 500
_FAULTS = tuple(BENCHMARK_FAULTS.values())


@dataclass(frozen=True)
class LlmDetector:
    """The trace and its reference share the context equally. If the provider still refuses, the budget is halved."""

    model: LanguageModel
    view: View = "structured"

    def __call__(self, trace: Trace, *, baseline: Sequence[Trace] = (), reference: Trace | None = None) -> Diagnosis:
        baseline = baseline[:BASELINE_RUNS] if self.view == "structured" else ()
        about = ids_of(trace, reference, baseline)
        # For a server's prefix cache, what all cases share comes first, and then what a task's cases share.
        system = prompt(
            "llm_system", conditions=conditions(_FAULTS), legend=legend(self.view), answer_format=answer_format()
        )
        room = (self.model.context_tokens - _INSTRUCTION_AND_REPLY_TOKENS) * CHARACTERS_PER_TOKEN
        budget = int(room / (2 if reference else 1))
        while budget >= _SMALLEST_CHARACTERS:
            views = {"trace": render(trace, self.view, budget, reference=reference, baseline=baseline)}
            views |= {"reference": render(reference, self.view, budget)} if reference else {}
            question = prompt("llm_reference" if reference else "llm_single", **{k: v.text for k, v in views.items()})
            messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
            try:
                diagnosis = read_answer(trace, self.model.ask(messages, answer_schema(_FAULTS), about), _FAULTS)
            except ContextExceeded:
                budget = max(len(view.text) for view in views.values()) // 2
            except RequestRefused as refusal:
                return Diagnosis(trace_id=trace.trace_id, failure=f"the request was refused: {refusal}")
            else:
                return diagnosis.model_copy(update={"shortened": any(view.shortened for view in views.values())})
        return Diagnosis(trace_id=trace.trace_id, failure="the trace does not fit the model's context, even shortened")
