"""Errors. A tool that rejects a request is working; one that cannot serve it is not."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from chaostrace.detectors.content import brief, readable
from chaostrace.detectors.evidence.calls import Run, TracedCall, above_any
from chaostrace.detectors.evidence.checks.model_replies import model_error, recovered_model_calls
from chaostrace.detectors.evidence.delivery import finest_name, reply_was_lost
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion, earned
from chaostrace.detectors.evidence.wording import (
    ABOUT_THE_REQUEST,
    DEADLINE,
    NOTHING_THERE,
    SERVICE_TROUBLE,
    exceeds_the_context,
    is_remark,
)
from chaostrace.display import counted


class Failures:
    def __init__(self, clean: Clean) -> None:
        self._runs = len(clean.runs)
        self._wordings: dict[str, list[frozenset[str]]] = defaultdict(list)
        self._failed: set[tuple[str, str] | None] = set()
        self._served: dict[tuple[tuple[str, str] | None, int], Run] = {}
        self._calls: Counter[str] = Counter()
        self._has_far_end: dict[str, bool] = {}
        self._replies: Counter[str] = Counter()
        self._reference, self._specific = clean.reference, clean.specific
        for run in clean.runs:
            for call in run.calls:
                if call.kind == "agent" and call.parent and call.parent.kind == "delegation":
                    continue  # The delegation, which goes by the same name, stands for it.
                self._calls[call.name] += 1
                if call.error is None:
                    self._replies[call.name] += bool(call.output) and not (call.is_tool and is_remark(call.result))
                    self._served[call.request, call.state] = run
                    self._has_far_end[call.name] = self._has_far_end.get(call.name, True) and bool(call.far_end)
                else:
                    self._wordings[call.name].append(_wording(call))
                    self._failed.add(call.request)

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        passed_on = above_any(call for call in run.calls if call.error is not None)
        served = {call.request: call for call in run.tools if call.error is None}
        remote, recovered = _remote_tools(run), recovered_model_calls(run)
        captured = any(call.output for call in run.calls)
        for call in run.calls:
            if call.kind in ("delegation", "agent") and call.parent is not None:
                yield from self._delegation(call, call in passed_on, captured)
            elif call.error is None:
                yield from self._excuse(call)
            elif call in passed_on:
                continue
            elif call.kind == "llm" and not exceeds_the_context(call.error):
                # Clients retry a model, so one error is routine if the next try worked, or clean runs have it too.
                was_retried = call in recovered and not self._specific
                yield model_error(call, is_routine=was_retried or self._is_familiar(call))
            elif call.is_tool:
                yield self._tool(call, served.get(call.request) if call.request else None, call.name in remote)

    def _excuse(self, call: TracedCall) -> Iterator[Suspicion]:
        """A remark about trouble, reported as a success, from a tool that normally returns data."""
        if call.is_tool and is_remark(call.result) and _tells_of_trouble(call, call.result):
            calls = self._calls.get(call.name, 0)
            usually_data = calls and self._replies[call.name] >= 0.7 * calls
            confidence = 0.92 * earned(calls, 0.5) if usually_data else 0.35
            evidence = f"in place of a result it said {brief(call.result, 160)}"
            yield Suspicion("tool_failure", call, confidence, "error", evidence, finer="error_as_success")

    def _delegation(self, call: TracedCall, passed_on: bool, captured: bool) -> Iterator[Suspicion]:
        silent = call.kind == "delegation" and not call.children
        usually_heard = self._has_far_end.get(call.name)
        unheard = "; the agent left no span, unlike in clean runs" if silent and usually_heard else ""
        said = f"{call.span.attributes.get('error.type', '')} {call.error}"
        finer = finest_name(call)
        after = f"after {call.span.seconds:.2f} s"
        if call.error is None:
            # The caller swallowed the timeout, and went on with no reply or with a note in its place.
            reply, replies = readable(call.output or ""), self._replies.get(call.name, 0)
            if silent and is_remark(reply) and DEADLINE.search(reply):
                evidence = f"the delegation ended {after} with {brief(reply, 120)}"
                yield Suspicion("a2a_timeout", call, 0.85, "error", evidence)
            elif silent and captured and not (reply or call.span.output) and replies >= 0.8 * self._calls[call.name]:
                evidence = f"the delegation ended {after} with no reply, unlike {counted(replies, 'clean one')}"
                yield Suspicion("a2a_timeout", call, 0.85 * earned(replies, 2), "error", evidence)
        elif reply_was_lost(call) and not self._is_familiar(call):
            evidence = f"the agent finished, but {after} the caller got {brief(call.error, 120)}"
            yield Suspicion("a2a_timeout", call, 0.75, "error", evidence, True, finer="lost_reply")
        elif passed_on or (self._is_familiar(call) and not silent):
            return
        elif DEADLINE.search(said):
            evidence = f"the caller's deadline passed {after}: {brief(call.error, 120)}{unheard}"
            yield Suspicion("a2a_timeout", call, 0.97 if silent else 0.75, "error", evidence, not silent, finer=finer)
        elif silent and (SERVICE_TROUBLE.search(said) or usually_heard):
            evidence = f"the delegation failed {after}: {brief(call.error, 120)}{unheard}"
            yield Suspicion("a2a_timeout", call, 0.7, "error", evidence, finer=finer)

    def _tool(self, call: TracedCall, served_here: TracedCall | None, is_remote: bool) -> Suspicion:
        error = call.error or ""
        said = f"{call.span.attributes.get('error.type', '')} {error[:500]}"
        trouble = _tells_of_trouble(call, error[:500]) or _tells_of_trouble(call, said)
        about_request = not trouble and bool(ABOUT_THE_REQUEST.search(said) or _quotes_an_argument(call))
        never_failed = call.request is not None and call.request not in self._failed
        served_clean = self._served.get((call.request, call.state)) if never_failed else None

        # Each reason is a confidence, and why; the strongest stands.
        reasons = [(0.15, "it may be a fair answer to the request")]
        if trouble:
            reasons.append((0.9, "that is about the service, not the request"))
        elif not about_request and call.span.is_error:
            reasons.append((0.6, "it does not say that the request was wrong"))
        if is_remote and not call.far_end and self._has_far_end.get(call.name, True):
            reasons.append((0.9 if self._runs else 0.65, "the call never reached the tool's server, as others did"))
        # With no write between the two, the first failure was not the request's doing.
        if served_here and served_here.span.start_ns > call.span.start_ns and served_here.state == call.state:
            reasons.append((0.85, f"the same call then succeeded (span {served_here.span.span_id})"))
        if served_clean is not None:
            where = "the reference" if served_clean is self._reference else "a clean run"
            reasons.append((0.7, f"the same call, after the same writes, succeeded in {where}"))
        if call.span.is_error and not self._wordings.get(call.name) and not about_request:
            calls = self._calls.get(call.name, 0)
            reasons.append((0.6 * earned(calls, 4), f"none of its {calls} clean calls failed"))
        confidence, reason = max(reasons)
        if self._is_familiar(call) and (served_clean is None or not about_request):
            confidence, reason = (0.55 if trouble and served_here is None else 0.1), "clean runs have this error too"
        if call.kind == "other":
            # It may be plumbing, such as an HTTP probe, whose errors the caller expects.
            confidence *= 0.9 if self._calls.get(call.name) and not self._wordings.get(call.name) else 0.5
        evidence = f"the call failed with {brief(error, 160)}; {reason}"
        if reply_was_lost(call):
            evidence += "; its far end had finished"
        return Suspicion("tool_failure", call, confidence, "error", evidence, confidence < 0.8, finer=finest_name(call))

    def _is_familiar(self, call: TracedCall) -> bool:
        words = _wording(call)
        return any(len(words & known) >= 0.8 * len(words | known) for known in self._wordings.get(call.name, ()))


def _remote_tools(run: Run) -> set[str]:
    """Tools whose calls leave the process, in a run whose tool servers are traced."""
    tools = run.of_kind("tool")
    answered = [call for call in tools if call.far_end]
    senders = {child.scope for call in answered for child in run.trace.children(call.span) if child.role == "client"}
    return {
        call.name
        for call in tools
        if call.far_end or any(c.role == "client" and c.scope in senders for c in run.trace.children(call.span))
    }


def _argument_texts(call: TracedCall) -> list[str]:
    values = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    return [str(value) for value in values if isinstance(value, str | int) and len(str(value)) >= 3]


def _tells_of_trouble(call: TracedCall, said: str) -> bool:
    """Judged on the tool's own words, and not on the names that it repeats."""
    for value in _argument_texts(call):
        said = re.sub(rf"(?<!\w){re.escape(value[:200])}[\w-]*", " ", said)
    return bool(DEADLINE.search(said) or SERVICE_TROUBLE.search(said)) and not NOTHING_THERE.search(said)


def _quotes_an_argument(call: TracedCall) -> bool:
    return any(value in (call.error or "") for value in _argument_texts(call))


def _wording(call: TracedCall) -> frozenset[str]:
    """An error's words, less the tool's name and the values that vary from call to call."""
    text = (call.error or "")[:500]
    for value in (call.name, *_argument_texts(call)):
        text = text.replace(value, " ")
    return frozenset(re.findall(r"[a-z]+", re.sub(r"'[^']*'|\S*\d\S*", " ", text).lower()))
