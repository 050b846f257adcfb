"""Calls that went to another target than the one that the model asked for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from chaostrace.detectors.content import canonical
from chaostrace.detectors.evidence.calls import Run, TracedCall, name_words, once_per_run
from chaostrace.detectors.evidence.messages import requested_calls
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned


@dataclass(frozen=True)
class _Ask:
    function: str
    arguments: Any

    def names(self, component: str) -> bool:
        """A delegate is named by the function, as in `transfer_to_billing`, or by one of its arguments."""
        values = self.arguments.values() if isinstance(self.arguments, dict) else ()
        wanted = _spelling(component)
        if wanted in _spelling(self.function) or _spelling(self.function) in wanted:
            return True
        return any(isinstance(value, str) and _spelling(value) == wanted for value in values)


class Requests:
    def __init__(self, clean: Clean) -> None:
        self._obeyed: dict[str, int] = defaultdict(int)
        self._unasked: set[str] = set()
        self._known: dict[str, TracedCall] = {}
        for run in clean.runs:
            for asks, calls in _turns(run):
                for call in calls:
                    self._known[call.name] = call
                    if any(ask.names(call.name) for ask in asks):
                        self._obeyed[call.name] += 1
                    else:
                        self._unasked.add(call.name)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        known = {call.name: call for _, calls in _turns(run) for call in calls} | self._known
        for asks, calls in _turns(run):
            unmet = [ask for ask in asks if not any(ask.names(call.name) for call in calls)]
            for call in calls if unmet else ():
                if call.name in self._unasked or any(ask.names(call.name) for ask in asks):
                    continue
                for ask in unmet:
                    same_arguments = call.input is not None and canonical(ask.arguments) == canonical(call.arguments)
                    intended = next(
                        (n for n, each in known.items() if each.is_tool == call.is_tool and ask.names(n)), None
                    )
                    if intended is None and call.kind == "tool" and same_arguments:
                        intended = ask.function
                    if intended is not None:
                        confidence = max(
                            0.85 if same_arguments else 0.55, 0.95 * earned(self._obeyed.get(intended, 0), 0.5)
                        )
                        evidence = f"the model asked for {intended}, but the call went to {call.name}"
                        fault = "tool_misroute" if call.is_tool else "agent_misroute"
                        yield Suspicion(fault, call, confidence, "request", evidence, component=intended)
                        break


@once_per_run
def _turns(run: Run) -> list[tuple[Sequence[_Ask], Sequence[TracedCall]]]:
    """What each model call asked for, and the calls that its agent made before the next one."""
    turns: list[tuple[Sequence[_Ask], Sequence[TracedCall]]] = []
    following: dict[TracedCall | None, list[TracedCall]] = {}
    for call in run.calls:
        if call.kind == "llm":
            following[call.scope] = []
            if asks := [_Ask(*each) for each in requested_calls(call.result)]:
                turns.append((asks, following[call.scope]))
        elif call.scope in following and (call.kind in ("tool", "delegation") or (call.kind == "other" and call.input)):
            following[call.scope].append(call)
    return turns


def _spelling(name: str) -> str:
    return f"_{'_'.join(name_words(name[:200])) or name}_"
