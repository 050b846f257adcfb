"""What gives each fault away in the wild profile. A case counts only if its trace shows it.

Each test reads what a detector may see, the trace and its reference, and stands in for a reader who understands them.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chaostrace.apps.scripted.chat import parsed_result
from chaostrace.apps.spec import App
from chaostrace.apps.untidy.backends import OUTAGES, outages
from chaostrace.apps.untidy.gateway import JOB, META, NEXT_CURSOR, is_lookup, reported_seconds, settled_part
from chaostrace.bench.sites import Site
from chaostrace.detectors.content import readable
from chaostrace.faults.corruption import PLAUSIBLE
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_UNEXPLAINED_SECONDS = 0.5
_OVERSIZED_CHARACTERS = 50_000
NEED_THE_REFERENCE = (*PLAUSIBLE, "drop_field")
"""These corruptions leave a result that would pass for a true one, if there were none to compare it with."""


@dataclass(frozen=True)
class Reader:
    app: App
    trace: Trace
    reference: Sequence[Site]

    def faults_shown_by(self, span: Span) -> list[str]:
        shown = [fault for fault, shows in _GIVEAWAYS.get(span.kind, {}).items() if shows(self, span)]
        # The bulk itself is a field that the reference lacks, or contradicts.
        return ["context_overflow"] if "context_overflow" in shown else shown

    def _is_an_outage(self, span: Span) -> bool:
        texts = (text for kind in OUTAGES for text in outages(self.app.name, kind, held_out=True))
        return any(text.format(tool=span.component) in (span.error or "") for text in texts)

    def _is_later_than_the_tool_says(self, span: Span) -> bool:
        result = _result(span.output)
        try:
            return result is not None and span.seconds - reported_seconds(result) > _UNEXPLAINED_SECONDS
        except (TypeError, ValueError):
            return False  # The report itself is corrupt.

    def _repeats_an_answered_call(self, span: Span) -> bool:
        calls = [each for each in self._siblings(span) if each.kind == "tool" and each.start_ns >= span.start_ns][:3]
        same = (each for each in calls if (each.name, each.input) == (span.name, span.input))
        return sum(_answer(each.output) is not None for each in same) == 3

    def _is_another_tools_answer(self, span: Span) -> bool:
        if named := re.match(r"Error executing tool (\w+)", span.error or ""):
            return named[1] != span.component
        usual = {key for _, answer in self._true_answers(span) for key in answer}
        return bool(usual) and bool((_answer(span.output) or {}).keys() - usual - {NEXT_CURSOR})

    def _overflows_the_context(self, span: Span) -> bool:
        refused = any(each.kind == "llm" and "context" in (each.error or "") for each in self._siblings(span))
        return refused and len(span.output or "") > _OVERSIZED_CHARACTERS

    def _is_broken_or_contradicts_the_reference(self, span: Span) -> bool:
        tool, answer = span.component or "", _answer(span.output)
        if answer is None:
            return not span.is_error and _result(span.output) is None
        true = list(self._true_answers(span))
        if None in answer.values() or (true and all(answer.keys() < each.keys() - {NEXT_CURSOR} for _, each in true)):
            return True
        is_paged = NEXT_CURSOR in answer
        twins = [each for asked, each in true if asked == span.input and (NEXT_CURSOR in each) == is_paged]
        return is_lookup(tool) and any(settled_part(tool, each) != settled_part(tool, answer) for each in twins)

    def _was_never_answered(self, span: Span) -> bool:
        return span.attributes.get("error.type") == "TimeoutError" and not self.trace.children(span)

    def _is_later_than_the_agent_says(self, span: Span) -> bool:
        reported = [value for key, value in span.attributes.items() if key.startswith("a2a.task.metadata.")]
        return bool(reported) and span.seconds - sum(reported) > _UNEXPLAINED_SECONDS

    def _has_another_agents_prompt(self, span: Span) -> bool:
        prompts = (readable(each.input or "") for each in self.trace.children(span) if each.kind == "llm")
        return any(not prompt.startswith(f'You are the agent "{span.component}"') for prompt in prompts)

    def _passes_what_its_policy_forbids(self, span: Span) -> bool:
        has_passed = span.attributes.get("gen_ai.guardrail.status") == "pass"
        return has_passed and bool(span.input and self.app.guardrail(span.component or "").objection(span.input))

    def _siblings(self, span: Span) -> list[Span]:
        parent = self.trace.parent(span)
        return self.trace.children(parent) if parent else []

    def _true_answers(self, span: Span) -> Iterator[tuple[str | None, dict[str, Any]]]:
        for site in self.reference:
            if site.component == span.component and (answer := _answer(site.result)):
                yield site.input, answer


_GIVEAWAYS: dict[str, dict[str, Callable[[Reader, Span], bool]]] = {
    "tool": {
        "tool_failure": Reader._is_an_outage,
        "tool_latency": Reader._is_later_than_the_tool_says,
        "infinite_loop": Reader._repeats_an_answered_call,
        "tool_misroute": Reader._is_another_tools_answer,
        "context_overflow": Reader._overflows_the_context,
        "output_corruption": Reader._is_broken_or_contradicts_the_reference,
    },
    "delegation": {
        "a2a_timeout": Reader._was_never_answered,
        "a2a_latency": Reader._is_later_than_the_agent_says,
        "agent_misroute": Reader._has_another_agents_prompt,
    },
    "guardrail": {"guardrail_bypass": Reader._passes_what_its_policy_forbids},
}


def alters_an_answer(tool: str, true: str | None, altered: str | None) -> bool:
    """Whether a tool had answered, and more was changed than its timing, its notes or a live figure."""
    before, after = _answer(true), parsed_result(altered or "")
    return before is not None and (after is None or settled_part(tool, after) != settled_part(tool, before))


def _result(text: str | None) -> dict[str, Any] | None:
    """A well-formed result, which may be that of an unfinished job."""
    result = parsed_result(text or "")
    return result if result and isinstance(result.get(META), dict) else None


def _answer(text: str | None) -> dict[str, Any] | None:
    result = _result(text)
    return None if result is None or JOB in result else result
