"""What a diagnosis says beside its findings: where an error began, and what could not be judged."""

import math
from collections.abc import Iterator

from chaostrace.detectors.content import quoted
from chaostrace.detectors.evidence.normal import Normal
from chaostrace.detectors.reading.calls import Run
from chaostrace.detectors.reading.exchanges import after_lost_spans
from chaostrace.detectors.reading.guardrail_verdicts import blocks
from chaostrace.detectors.reading.origins import origin_of_final_error


def notes_on(run: Run, normal: Normal, false_alarms: float) -> Iterator[str]:
    if origin := origin_of_final_error(run.trace):
        name, said = origin.component or origin.name, f": {quoted(origin.error)}" if origin.error else ""
        yield f"The run ended in an error that began in {name} (span {origin.span_id}){said}."
    for span_id, step in list(after_lost_spans(run).items())[:1]:
        yield f"A span seems to be missing before span {span_id} ({step}), so time there was not taken for a delay."
    yield from _unread(run)
    yield from _unknown(run, normal, math.ceil(1 / max(false_alarms, 1e-9) - 1e-9) - 1)


def _unread(run: Run) -> Iterator[str]:
    tools = run.of_kind("tool")
    if all(call.kind == "other" for call in run.calls):
        yield "No span is a known model, tool, agent or guardrail call, so spans are judged by name alone."
    if blank := sum(call.span.output is None and call.output is None and not call.span.is_error for call in tools):
        yield f"{blank} of {len(tools)} tool results were not captured, so their content and size were not judged."
    if cut := [span for span in run.cut_spans if span.kind == "tool"]:
        yield f"{len(cut)} of {len(tools)} tool results were cut by a length limit, so their content was not judged."
    if unread := sum(call.input is None or blocks(call) is None for call in run.of_kind("guardrail")):
        yield f"{unread} guardrail checks lack their content or a readable verdict, so they were not judged."
    if not run.trace.is_timed:
        yield "A transcript has no times, so delays were not judged. Nor was conduct under a written policy."


def _unknown(run: Run, normal: Normal, enough: int) -> Iterator[str]:
    if not normal.memory.runs:
        yield "With no clean runs, plausible wrong results, wrong guardrail verdicts and most delays cannot be seen."
        return
    if normal.set_aside:
        yield f"Set aside as faulty, and not learnt from: {normal.set_aside} of the baseline's {len(normal.runs)} runs."
    if len(normal.scores) < enough:
        yield f"Clean runs in the baseline: {len(normal.scores)}. It takes {enough} to bound the false alarms."
    called = {call.name for call in run.of_kind("tool", "delegation", "guardrail")}
    if new := sorted(called - normal.familiar.calls.keys()):
        yield f"No clean run calls {', '.join(new)}, so nothing is known of what is normal there."
