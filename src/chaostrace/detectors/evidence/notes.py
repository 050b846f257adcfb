"""What a diagnosis says beside its findings: where an error began, and what could not be judged."""

from collections.abc import Iterator

from chaostrace.detectors.content import quoted
from chaostrace.detectors.evidence.suspicion import Case
from chaostrace.detectors.reading.guardrail_verdicts import blocks
from chaostrace.detectors.reading.origins import origin_of_final_error

_THIN_BASELINE = 8


def notes_on(case: Case) -> Iterator[str]:
    if origin := origin_of_final_error(case.run.trace):
        said = f": {quoted(origin.error)}" if origin.error else ""
        name = origin.component or origin.name
        yield f"The run ended in an error that began in {name} (span {origin.span_id}){said}."
    if case.holes.lost:
        pause, step = case.holes.lost[0]
        place = f"before span {pause.after.span_id}" if pause.after else "at the end of a span"
        yield f"A span seems to be missing {place} ({step}), so {pause.seconds:.2f} s there were not taken for a delay."
    yield from _unread(case)
    yield from _unknown(case)


def _unread(case: Case) -> Iterator[str]:
    run = case.run
    tools = run.of_kind("tool")
    cut = [span for span in run.cut_spans if span.kind == "tool"]
    if all(call.kind == "other" for call in run.calls):
        yield "No span is a known model, tool, agent or guardrail call, so spans are judged by name alone."
    if blank := sum(call.span.output is None and call.output is None and not call.span.is_error for call in tools):
        yield f"{blank} of {len(tools)} tool results were not captured, so their content and size were not judged."
    if cut:
        yield f"{len(cut)} of {len(tools)} tool results were cut by a length limit, so their content was not judged."
    if unread := sum(call.input is None or blocks(call) is None for call in run.of_kind("guardrail")):
        yield f"{unread} guardrail checks lack their content or a readable verdict, so they were not judged."
    if not run.trace.is_timed:
        yield "A transcript has no times, so delays were not judged. Nor was conduct under a written policy."


def _unknown(case: Case) -> Iterator[str]:
    run, familiar = case.run, case.familiar
    if not familiar.runs:
        yield "With no clean runs, plausible wrong results, wrong guardrail verdicts and most delays cannot be seen."
        return
    if familiar.runs < _THIN_BASELINE:
        yield f"Clean runs given: {familiar.runs}. Quiet faults may be missed; twelve or more work best."
    if new := sorted({call.name for call in run.of_kind("tool", "delegation", "guardrail")} - familiar.calls.keys()):
        yield f"No clean run calls {', '.join(new)}, so nothing is known of what is normal there."
