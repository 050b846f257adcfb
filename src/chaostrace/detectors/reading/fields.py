"""A result taken apart by path. `items[].price` holds the price of every item; `*` stands for a key that is data."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from chaostrace.detectors.content import parsed
from chaostrace.detectors.reading.calls import Run, TracedCall, once_per_call, once_per_run

Scalar = str | int | float | bool | None

_LARGEST_CHARACTERS = 200_000
_DEEPEST = 12
_MOST_NAMED_KEYS = 30
"""An object with more keys than this is a map of data, and not a record."""
_CODE_CHARACTERS, _CODE_SPACES = 60, 3
"""Text that is longer, or has more spaces, is prose and has no format."""
_READ_CHARACTERS = 2_000
_RANDOM = re.compile(r"[0-9a-f]{8}[0-9a-f-]*")
_FIGURE = re.compile(
    r"\b([A-Za-z]{2,20})[:,]? [$€£#]?(?:(-?\d{1,15}(?:,\d{3})*+(?:\.\d+)?+)(?![\w:/-])|([A-Za-z]{0,6}[\w-]?\d[\w-]*))"
)


@dataclass
class Fields:
    values: dict[str, list[Scalar]] = field(default_factory=lambda: defaultdict(list))
    lists: dict[str, list[list[Any]]] = field(default_factory=lambda: defaultdict(list))
    """A map whose keys are data counts as a list of its values."""
    records: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    keys: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The keys of maps whose keys are data."""


def flatten(value: Any) -> Fields:
    fields = Fields()
    _add(fields, "", value, 0)
    if isinstance(value, str) and pattern(value) == "text" and value[:1] not in "{[":
        # In running text, a figure or an id is known by the word before it.
        for word, figure, code in _FIGURE.findall(value[:_READ_CHARACTERS]):
            fields.values[f"after “{word.lower()}”"].append(code or float(figure.replace(",", "")))
    return Fields(dict(fields.values), dict(fields.lists), dict(fields.records), dict(fields.keys))


@once_per_run
def results_of(run: Run) -> dict[TracedCall, Fields]:
    """The results that can be judged: captured whole, not errors, and not so large that size is the finding."""
    return {
        call: flatten(call.result)
        for call in run.tools
        if call.output is not None
        and call.error is None
        and not call.span.is_error
        and len(call.output) <= _LARGEST_CHARACTERS
    }


@once_per_call
def given_values(call: TracedCall) -> frozenset[Scalar]:
    """Those in its arguments. A result that repeats one says nothing of its own."""
    return frozenset(value for values in flatten(call.arguments).values.values() for value in values)


@once_per_run
def reads_of_writes(run: Run) -> set[TracedCall]:
    """The calls about something that the run has already written to, whose results may rightly show the change."""
    found: set[TracedCall] = set()
    written: set[Scalar] = set()
    for call in run.tools:
        # A call that names nothing may be about anything.
        if (written and call.arguments == {}) or any(isinstance(value, str) for value in given_values(call) & written):
            found.add(call)
        if not call.only_reads and call.error is None:
            written |= given_values(call)
    return found


def outline(fields: Fields) -> frozenset[str]:
    """What tells one tool's results from another's: the top keys, or the pattern of a bare value."""
    top = fields.records.get("") or fields.records.get("[]") or fields.records.get("[][]")
    if top:
        return frozenset(top[0])
    if "" in fields.keys:
        return frozenset(f"* {pattern(key)}" for key in fields.keys[""])
    patterns = {pattern(str(value)) for value in fields.values.get("", ()) if value not in ("", None)}
    return frozenset(f"= {each}" for each in patterns - {"text"})


def pattern(text: str, *, lengths: bool = False) -> str:
    """`ada_1815` gives `a_9`, or `a_9999` with the lengths of numbers. A random code is `x`, and prose is `text`."""
    if len(text) > _CODE_CHARACTERS or text.count(" ") > _CODE_SPACES:
        return "text"
    letters = re.sub(r"[^\W\d_]+([ '-][^\W\d_]+)*", "a", text)
    scrambled = re.sub(r"\b(?=[a\d]*(a\d+a|\da\d))[a\d]+", "x", letters)
    return re.sub(r"\d" if lengths else r"\d+", "9", scrambled)


def type_of(value: object) -> str:
    if isinstance(value, str):
        return "text" if value.strip() else "empty"
    return "null" if value is None else "a flag" if isinstance(value, bool) else "a number"


def format_of(value: str | float) -> str:
    """Random ids may happen to have any pattern, and names and phrases have none."""
    if not isinstance(value, str):
        return "negative" if value < 0 else "positive"
    form = "x" if _RANDOM.fullmatch(value) else pattern(value)
    return form if form.strip("a ,.'-&()_") and form != "text" else "words"


def shown(path: str) -> str:
    return f"the figure {path}" if path.startswith("after “") else f"`{path}`" if path else "the result"


def _add(fields: Fields, path: str, value: Any, depth: int) -> None:
    if isinstance(value, str) and path and value[:1] in ("{", "["):
        value = parsed(value)
    if depth > _DEEPEST:
        return
    if isinstance(value, list):
        fields.lists[path].append(value)
        for item in value:
            _add(fields, f"{path}[]", item, depth + 1)
    elif not isinstance(value, dict):
        fields.values[path].append(value)
    elif len(value) > _MOST_NAMED_KEYS or (value and all(re.search(r"\d{3}", key) for key in value)):
        fields.lists[path].append(list(value.values()))
        fields.keys[path] += value
        for item in value.values():
            _add(fields, f"{path}.*".lstrip("."), item, depth + 1)
    else:
        fields.records[path].append(value)
        for key, item in value.items():
            _add(fields, f"{path}.{key}" if path else key, item, depth + 1)
