"""Results that lack what the same call gave in the reference. With more clean runs, `Forms` learns what is optional."""

from collections.abc import Iterator
from typing import Any

from chaostrace.detectors.confidence import PLAUSIBLE
from chaostrace.detectors.content import brief
from chaostrace.detectors.evidence.suspicion import FEWEST_RUNS, Case, Check, Suspicion
from chaostrace.detectors.reading.fields import results_of

_DEEPEST = 6
_BLANK: tuple[Any, ...] = (None, "", [], {})


class Gaps(Check):
    def suspicions(self, case: Case) -> Iterator[Suspicion]:
        if case.reference is None or case.familiar.runs >= FEWEST_RUNS:
            return
        calls = [call for call in results_of(case.reference) if call.request and call.kind == "tool"]
        twins = {call.fingerprint: call for call in calls}
        # A tool that is polled answers the same call in more than one way.
        for call in calls:
            twin = twins.get(call.fingerprint)
            if twin and (any(_gaps(call.result, twin.result)) or any(_gaps(twin.result, call.result))):
                del twins[call.fingerprint]
        for call in results_of(case.run):
            twin = twins.get(call.fingerprint)
            if twin and (gaps := list(dict.fromkeys(_gaps(call.result, twin.result)))):
                lacks = "is blank" if gaps == [""] else f"has nothing for {', '.join(gaps[:3])}"
                evidence = f"the same call in the reference (span {twin.span.span_id}) gave {brief(twin.result)}"
                yield Suspicion("output_corruption", call, PLAUSIBLE, "gaps", f"the result {lacks}; {evidence}", True)


def _gaps(value: Any, expected: Any, path: str = "", depth: int = 0) -> Iterator[str]:
    """A record with keys of its own is another kind of answer, and a list of another length has other items."""
    if expected in _BLANK or value == expected or depth > _DEEPEST:
        return
    # MCP servers wrap a bare value in an object with one key.
    if value in _BLANK or value in ({"result": blank} for blank in _BLANK):
        yield path and f"`{path}`"
    elif isinstance(value, dict) and isinstance(expected, dict) and not _has_own_keys(value, expected):
        for key, item in expected.items():
            yield from _gaps(value.get(key), item, f"{path}.{key}".lstrip("."), depth + 1)
    elif isinstance(value, list) and isinstance(expected, list) and len(value) == len(expected):
        # Items may come in another order, so a gap counts only if no item of the reference has it too.
        whole = expected[0]
        usual = {gap for item in expected for gap in _gaps(item, whole, f"{path}[]", depth + 1)}
        yield from (gap for item in value for gap in _gaps(item, whole, f"{path}[]", depth + 1) if gap not in usual)


def _has_own_keys(value: dict[str, Any], expected: dict[str, Any]) -> bool:
    """A field that has only been renamed is not one."""
    lost = [expected[key] for key in expected.keys() - value.keys()]
    return any(value[key] not in lost for key in value.keys() - expected.keys())
