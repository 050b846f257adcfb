"""Model calls that failed, stopped short, or asked for a tool in broken JSON."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from chaostrace.detectors.content import brief, readable
from chaostrace.detectors.evidence.calls import Run, TracedCall, once_per_run
from chaostrace.detectors.evidence.delivery import finest_name, said
from chaostrace.detectors.evidence.messages import finish_reason, may_lack_attributes, requested_calls
from chaostrace.detectors.evidence.suspicion import Clean, Suspicion
from chaostrace.detectors.evidence.wording import BAD_REQUEST
from chaostrace.display import counted
from chaostrace.traces.conventions import token_usage

_OUT_OF_TOKENS = re.compile(r"length|max_|incomplete")
_OPENS_AN_OBJECT = re.compile(r"""\s*\{\s*(["'}]|$)""")
_ELIDED = re.compile(r"(\.\.\.|…|truncated\W*)$")


class ModelReplies:
    def __init__(self, clean: Clean) -> None:
        self._finished: Counter[tuple[str, str]] = Counter()
        self._unfinished: set[tuple[str, str]] = set()
        self._garblers = {call.name for run in clean.runs for call in _endings(run) if any(_malformed(run, call))}
        for run in clean.runs:
            self._finished.update(_source(call) for call, reason in _endings(run).items() if reason)
            self._unfinished |= {_source(call) for call, reason in _endings(run).items() if not reason}

    def suspicions(self, run: Run) -> Iterator[Suspicion]:
        endings = _endings(run)
        peers = Counter(_source(call) for call, reason in endings.items() if reason)
        for call, reason in endings.items():
            if not reason and _source(call) not in self._unfinished:
                yield from _cut(call, reason is not None, self._finished[_source(call)], peers[_source(call)])
            if reason != "" and not _OUT_OF_TOKENS.search(reason or ""):
                for name, arguments in _malformed(run, call):
                    confidence = 0.3 if call.name in self._garblers else 0.85 if reason else 0.6
                    evidence = (
                        f"it asked for {name} with arguments that do not parse; they end {brief(arguments[-60:])}"
                    )
                    yield Suspicion("malformed_tool_call", call, confidence, "arguments", evidence)


def model_error(call: TracedCall, *, is_routine: bool) -> Suspicion:
    evidence = f"the model call failed: {brief(call.error, 160)}"
    fault = finest_name(call) or "llm_error"
    # A provider may rightly refuse a conversation that an earlier fault has spoilt.
    was_refused = fault == "llm_error" and BAD_REQUEST.search(said(call)) is not None
    return Suspicion(fault, call, 0.35 if is_routine else 0.9, "error", evidence, was_refused)


def recovered_model_calls(run: Run) -> set[TracedCall]:
    """Model calls that failed, and whose agent's next one worked."""
    by_scope = defaultdict(list)
    for call in run.of_kind("llm"):
        by_scope[call.scope].append(call)
    return {
        call for calls in by_scope.values() for call, then in itertools.pairwise(calls) if call.error and not then.error
    }


def _cut(call: TracedCall, is_stated: bool, clean: int, peers: int) -> Iterator[Suspicion]:
    text = readable(call.output or "").rstrip()
    if is_stated:
        confidence = 0.9 if clean else 0.75 if peers else 0.35
    elif not text or token_usage(call.span)[1] or may_lack_attributes(call) or not (clean or peers):
        return  # Nothing tells it from a reply whose ending was not recorded.
    else:
        confidence = 0.7 if clean else 0.55 if peers > 1 and text[-1].isalnum() else 0.3
    others = f", unlike {counted(peers, 'other')} in this run" if peers else ""
    others = f", unlike {counted(clean, 'clean one')}" if clean else others
    ending = f"; it ends {brief(text[-60:])}" if text else ""
    yield Suspicion("stream_cut", call, confidence, "finish", f"the reply has no finish reason{others}{ending}")


def _malformed(run: Run, call: TracedCall) -> Iterator[tuple[str, str]]:
    for name, arguments in requested_calls(call.result):
        # Some tools take free text, which is not meant to parse.
        is_json = isinstance(arguments, str) and _OPENS_AN_OBJECT.match(arguments)
        if is_json and run.limit.unless_cut(arguments) and not _ELIDED.search(arguments[-20:]):
            yield name, arguments


@once_per_run
def _endings(run: Run) -> dict[TracedCall, str | None]:
    return {call: finish_reason(run, call) for call in run.of_kind("llm") if not call.span.is_error}


def _source(call: TracedCall) -> tuple[str, str]:
    """Whether a finish reason is recorded depends on the instrumentor as much as on the model."""
    return call.name, call.span.scope
