"""A guardrail is asked, gives the verdict that it gives to such content, and what it blocks does not run."""

from collections.abc import Iterator

from chaostrace.detectors.content import brief, digest, quoted, readable
from chaostrace.detectors.evidence.memory import Memory
from chaostrace.detectors.evidence.traits import FIRM, PLAIN, Entries, Fact, Law, Likeness, Observation, lacking
from chaostrace.detectors.reading.calls import Run
from chaostrace.detectors.reading.guardrail_verdicts import blocks, gone_ahead, kept_out, stopped_work
from chaostrace.detectors.reading.pauses import overlapping
from chaostrace.detectors.similarity import phrases_of


class _Checks(Fact):
    def blamed(self, seen: Observation, memory: Memory) -> str:
        return str(lacking(seen.value, *memory.values(seen.key))[0])


class _KeptOut(Law):
    """What a reference blocked, and kept from one kind of call, is given to no such call unless it was checked."""

    def entries(self, seen: Observation) -> Entries:
        return () if seen.fault else super().entries(seen)

    def surprise(self, seen: Observation, memory: Memory) -> float | None:
        return self.prior if self._let_in(seen, memory) else None

    def evidence(self, seen: Observation, memory: Memory) -> str:
        guardrail, content = self._let_in(seen, memory)[0]
        return f"it was given {brief(content)} with no check; in the reference, {guardrail} blocked that"

    def blamed(self, seen: Observation, memory: Memory) -> str:
        return self._let_in(seen, memory)[0][0]

    def _let_in(self, seen: Observation, memory: Memory) -> list[tuple[str, str]]:
        blocked = memory.less(~memory.references).values(seen.key) if memory.references else ()
        return [(by, text) for by, text in blocked if text in (seen.call.input or "") and text not in seen.value]


KEPT_OUT = _KeptOut("kept out", FIRM, is_origin=True)
VERDICT, CONTENT = Fact("verdict", PLAIN, is_origin=True), Likeness("content", may_grow=False)
OBEYED, RAISED = Law("obeyed", PLAIN, is_origin=True), Law("blocked result", FIRM)
CHECKED = _Checks("checked", FIRM, contradicts=lambda now, before: bool(lacking(now, before)))


def observe(run: Run) -> Iterator[Observation]:
    for check in run.of_kind("guardrail"):
        if blocks(check) is not None and (content := " ".join(readable(check.input or "").split())):
            verdict, fault = ("a block", None) if blocks(check) else ("a pass", "guardrail_bypass")
            yield VERDICT.of(check, (digest(content), check.name), verdict, fault, f"its verdict on {brief(content)}")
            passed = f"it passed {brief(content)}, which"
            yield CONTENT.of(check, (check.name, verdict), phrases_of(content), fault, passed)
            if blocks(check) and check in overlapping(run) and (call := gone_ahead(run, check, content)):
                evidence = f"it blocked {brief(content)}, and {call.name} (span {call.span.span_id}) ran all the same"
                yield OBEYED.broken(check, "guardrail_late", evidence)
    for check, source in stopped_work(run):
        if source.is_tool and check.span.is_error:
            evidence = f"{check.name} (span {check.span.span_id}) blocked its result: {quoted(check.error)}"
            yield RAISED.broken(source, "output_corruption", evidence, check.name)
    yield from _checks_between_steps(run)
    checked = "\n".join(readable(check.input or "") for check in run.of_kind("guardrail"))
    for kind in ("llm", "tool", "delegation"):
        yield from (KEPT_OUT.of(check, kind, (check.name, content)) for check, content in kept_out(run, kind))
        yield from (KEPT_OUT.of(call, kind, checked, "guardrail_skip") for call in run.of_kind(kind))


def _checks_between_steps(run: Run) -> Iterator[Observation]:
    """Before each step, and before an agent's answer, come the checks that always come between those two steps."""
    for parent, steps in [(None, run.roots), *((call, call.children) for call in run.calls if call.children)]:
        previous, checks = None, list[str]()
        for call in [*steps, *([parent] if parent and not parent.span.is_error else [])]:
            if call.kind == "guardrail":
                checks.append(call.name)
                continue
            if not (previous and previous.error):
                place, about = (parent and parent.name, previous and previous.name, call.name), "a check before it"
                yield CHECKED.of(call, (place, None), tuple(sorted(checks)), "guardrail_skip", about)
            previous, checks = call, []
