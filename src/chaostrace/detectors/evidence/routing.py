"""Calls that were answered by someone else."""

from collections import defaultdict
from collections.abc import Iterator

from chaostrace.detectors.content import parsed, readable
from chaostrace.detectors.evidence.calls import Call, Run, same_name
from chaostrace.detectors.evidence.results.fields import outline, results_of
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned
from chaostrace.detectors.similarity import Vocabulary, Words, words_of

_EXAMPLES = 40


class Routing:
    def __init__(self, clean: Clean) -> None:
        self._far_ends: dict[str, set[str | None]] = defaultdict(set)
        self._callees: dict[str, set[str]] = defaultdict(set)
        self._outlines: dict[str, dict[Words, int]] = defaultdict(lambda: defaultdict(int))
        self._replies: dict[str, list[Words]] = defaultdict(list)
        for run in clean.runs:
            for call in run.calls:
                if call.far_end:
                    self._far_ends[call.name].add(call.far_end.component)
                if call.kind == "delegation":
                    self._callees[call.name] |= _callees(call)
                    if call.output and call.error is None and len(self._replies[call.name]) < _EXAMPLES:
                        self._replies[call.name].append(words_of(readable(call.output)))
            for call, fields in results_of(run).items():
                self._outlines[call.name][outline(fields)] += 1
        self._vocabulary = Vocabulary(reply for replies in self._replies.values() for reply in replies)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        # Where no call's far end goes by the call's name, the two sides simply use different names.
        names_agree = {c.kind for c in run.calls if c.far_end and same_name(c.name, c.far_end.component or "")}
        requested = _requested_tools(run)
        for call in run.calls:
            fault = "tool_misroute" if call.is_tool else "agent_misroute"
            if call.far_end and (reached := call.far_end.component):
                known = self._far_ends.get(call.name)
                if reached != call.name and reached not in (known or ()):
                    alike = same_name(call.name, reached)
                    confidence = 0.98 if known else 0.1 if alike else 0.9 if call.kind in names_agree else 0.55
                    evidence = f"the call was for {call.name}, but {reached} took it (span {call.far_end.span_id})"
                    yield Suspicion(fault, call, confidence, "far end", evidence)
            elif call.kind == "delegation":
                yield from self._wrong_agent(call)
            asked = requested.get(str(call.span.attributes.get("gen_ai.tool.call.id")))
            if call.kind == "tool" and asked and not same_name(asked, call.name):
                evidence = f"the model asked for {asked}, but {call.name} was run"
                yield Suspicion(fault, call, 0.9, "request", evidence, component=asked)
        for call, fields in results_of(run).items():
            if not (call.far_end and call.far_end.component in self._far_ends.get(call.name, ())):
                yield from self._wrong_tool(call, outline(fields))

    def _wrong_tool(self, call: Call, observed: Words) -> Iterator[Suspicion]:
        own = self._outlines.get(call.name)
        if not own or observed in own or not observed:
            return
        fit = {name: max(_overlap(observed, each) for each in outlines) for name, outlines in self._outlines.items()}
        other = max(fit, key=lambda name: (fit[name], sum(self._outlines[name].values())))
        if fit[other] >= 0.6 and fit[other] - fit[call.name] >= 0.35:
            # A bare value has little form to go by.
            confidence = (0.95 if len(observed) > 1 else 0.85) * earned(sum(own.values()), 0.5)
            evidence = (
                f"the result has the form of {other}'s results, and not of its own {sum(own.values())} clean ones"
            )
            yield Suspicion("tool_misroute", call, confidence, "form", evidence)

    def _wrong_agent(self, call: Call) -> Iterator[Suspicion]:
        """With no span from the callee itself, what it did and said shows who it was."""
        callees = _callees(call)
        if callees and self._callees.get(call.name) and callees.isdisjoint(self._callees[call.name]):
            for other, usual in self._callees.items():
                if callees <= usual:
                    evidence = (
                        f"the callee used {', '.join(sorted(callees))}, as {other} does and {call.name} never did"
                    )
                    yield Suspicion("agent_misroute", call, 0.85, "callees", evidence)
                    return
        if call.output and call.error is None and self._replies.get(call.name):
            words = words_of(readable(call.output))
            fit = {
                name: max(self._vocabulary.likeness(words, reply) for reply in replies)
                for name, replies in self._replies.items()
                if replies
            }
            other = max(fit, key=lambda name: fit[name])
            if fit[other] - fit[call.name] >= 0.25:
                confidence = 0.85 * earned(len(self._replies[call.name]), 2)
                evidence = f"the reply is {fit[other]:.0%} like {other}'s, and only {fit[call.name]:.0%} like its own"
                yield Suspicion("agent_misroute", call, confidence, "form", evidence, may_be_symptom=True)


def _callees(call: Call) -> set[str]:
    below = [inner for child in call.children for inner in (child.children if child.kind == "agent" else [child])]
    return {inner.name for inner in below if inner.kind in ("tool", "delegation")}


def _requested_tools(run: Run) -> dict[str, str]:
    """The tool that the model named, by call id. An id that was used for two tools says nothing."""
    names: dict[str, set[str]] = defaultdict(set)
    for call in run.of_kind("llm"):
        messages = parsed(call.output) if call.output and '"tool_call"' in call.output else None
        for message in messages if isinstance(messages, list) else ():
            for part in message.get("parts") or () if isinstance(message, dict) else ():
                if isinstance(part, dict) and part.get("type") == "tool_call" and part.get("id") and part.get("name"):
                    names[str(part["id"])].add(str(part["name"]))
    return {call_id: asked.pop() for call_id, asked in names.items() if len(asked) == 1}


def _overlap(first: Words, second: Words) -> float:
    return len(first & second) / len(first | second)
