"""Steps that went another way than their twins in the reference, even where the two were worded differently."""

from collections.abc import Iterator

from chaostrace.detectors.alignment import align
from chaostrace.detectors.content import brief
from chaostrace.detectors.evidence.calls import Run
from chaostrace.detectors.evidence.checks.results.fields import results_of, shown
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion

# Two healthy runs of a real model differ widely, so a divergence can back up other evidence but not stand alone.
_CONFIDENCE = 0.35


class Divergence:
    def __init__(self, clean: Clean) -> None:
        self._reference = clean.reference

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        if self._reference is None:
            return
        calls, twins = ({call.span.span_id: call for call in each.of_kind("tool")} for each in (run, self._reference))
        results, expected = results_of(run), results_of(self._reference)
        for pair in align(run.trace, self._reference.trace):
            if not (pair.span and pair.twin and (call := calls.get(pair.span.span_id))):
                continue
            twin = twins.get(pair.twin.span_id)
            if twin is None or twin.error is not None or call.request == twin.request:
                continue  # Identical calls are compared more closely elsewhere.
            step = f"the same step in the reference (span {twin.span.span_id})"
            if call.span.is_error and call.error is not None:
                evidence = f"it failed with {brief(call.error)}, while {step} succeeded"
                yield Suspicion("tool_failure", call, _CONFIDENCE, "divergence", evidence, may_be_symptom=True)
            elif call in results and twin in expected and not call.only_reads:
                for path, values in results[call].values.items():
                    if isinstance(values[0], bool) and expected[twin].values.get(path) == [not values[0]]:
                        evidence = f"{shown(path)} is {brief(values[0])}, unlike in {step}"
                        yield Suspicion("output_corruption", call, _CONFIDENCE, "divergence", evidence, True)
