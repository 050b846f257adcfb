"""Corrupt a tool's result in a way that a detector has the evidence to notice.

Operators in NEEDS_REFERENCE apply only where the reference run got the same values from the same call. The others
show in the trace itself or against the baseline.
"""

import copy
import json
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from random import Random

from ..values import as_text
from . import Call

VISIBLY_BROKEN = ("cut_short", "byte_noise", "emptied", "wrong_encoding", "template_leak")
IMPLAUSIBLE = (
    "nulled_fields",
    "dropped_field",
    "retyped_number",
    "unit_scale",
    "negated_amount",
    "other_entity",
    "echo_mismatch",
    "repeated_row",
)
NEEDS_REFERENCE = ("nudged_number", "flipped_status", "shifted_date", "missing_rows", "swapped_values")
OPERATORS = VISIBLY_BROKEN + IMPLAUSIBLE + NEEDS_REFERENCE

# These differ between healthy runs, so a change to one would prove nothing.
VOLATILE_FIELDS = {
    "request_id",
    "as_of",
    "cpu_pct",
    "mem_mb",
    "p95_ms",
    "error_rate",
    "rps",
    "ts",
    "took_ms",
    "progress",
    "state",
    "confirmation",
    "message_id",
    "job_id",
    "ticket",
    "payment_id",
    "score",
    "seats_left",
    "lines",
    "summary",
}
# Healthy results may lack these or leave them empty.
OPTIONAL_FIELDS = ("note", "gate")
STATUS_PAIRS = [
    ("confirmed", "cancelled"),
    ("on time", "delayed"),
    ("economy", "business"),
    ("gold", "basic"),
    ("healthy", "degraded"),
    ("active", "lapsed"),
    ("is covered", "is not covered"),
    ("succeeded", "failed"),
    ("firing", "resolved"),
    ("open", "closed"),
]
OPPOSITE = dict(STATUS_PAIRS) | {second: first for first, second in STATUS_PAIRS}

SHORTEST_RESULT_CHARS = 45
DATE = re.compile(r"\d{4}-\d\d-\d\d")
DOLLARS = re.compile(r"(?<=\$)[1-9]\d*(?:\.\d\d)?")
PROSE_TARGETS = {
    "unit_scale": DOLLARS,
    "negated_amount": DOLLARS,
    "nudged_number": DOLLARS,
    "template_leak": DOLLARS,
    "shifted_date": DATE,
    "flipped_status": re.compile(rf"\b(?:{'|'.join(OPPOSITE)})\b"),
}


def corrupt(operator: str, call: Call, reference_result, donor_results: list, render: Callable, rng: Random):
    """The altered result, or None if the operator cannot fairly apply to this call."""
    result = copy.deepcopy(call.result)
    output = render(result)
    is_prose = isinstance(result, str)
    if len(output) < SHORTEST_RESULT_CHARS or (operator in NEEDS_REFERENCE and not _agree(result, reference_result)):
        return None
    match operator:
        case "cut_short":
            cut = output[: int(len(output) * rng.uniform(0.2, 0.7))]
            # Shortened prose can pass for a whole answer, unless it stops on a letter and the reference has the rest.
            return None if is_prose and (reference_result != result or not cut[-1].isalpha()) else cut
        case "byte_noise":
            return "".join(rng.choice("\ufffd#~^¤§\x1a") if rng.random() < 0.12 else char for char in output)
        case "emptied":
            return rng.choice([{}, ""]) if isinstance(result, dict) else ""
        case "wrong_encoding":
            return output.encode("ascii", "replace")[: len(output) // 2 * 2].decode("utf-16-le")
        case "other_entity":
            echoed = _echoed_arguments(call, output)
            others = [other for other in donor_results if echoed and echoed[0] not in as_text(other)]
            return rng.choice(others) if others else None
        case "echo_mismatch":
            return _alter_echoed_id(result, _echoed_arguments(call, output), rng)
        case _ if is_prose:
            return _alter_prose(operator, result, rng)
        case "missing_rows" | "repeated_row" | "swapped_values":
            return _alter_rows(operator, result, rng)
    return _alter_fields(operator, result, rng)


def _walk(value, path: tuple = ()) -> Iterator[tuple[tuple, object]]:
    """Yield (path, value) for everything below the top that is not volatile."""
    if path:
        yield path, value
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in VOLATILE_FIELDS:
                yield from _walk(child, (*path, key))


def _leaves(result) -> list:
    return [(path, value) for path, value in _walk(result) if not isinstance(value, dict | list)]


def _agree(result, reference_result) -> bool:
    if reference_result is None:
        return False
    return result == reference_result if isinstance(result, str) else _leaves(result) == _leaves(reference_result)


def _is_number(value) -> bool:
    return type(value) in (int, float)


def _echoed_arguments(call: Call, output: str) -> list[str]:
    words = [value for value in call.args.values() if isinstance(value, str) and " " not in value]
    return [word for word in words if len(word) > 4 and word in output]


def _alter_echoed_id(result, echoed: list[str], rng: Random):
    ids = [value for value in echoed if value[-1].isdigit() and not re.match(r"\d{4}-", value)]
    if not ids:
        return None
    wrong_digit = (int(ids[0][-1]) + rng.randint(1, 9)) % 10
    altered = as_text(result).replace(ids[0], f"{ids[0][:-1]}{wrong_digit}")
    return altered if isinstance(result, str) else json.loads(altered)


def _shift_date(iso_date: str, rng: Random) -> str:
    return str(date.fromisoformat(iso_date) + timedelta(rng.choice([-365, -31, -7, 3, 14, 30])))


def _alter_number(operator: str, value: float, rng: Random) -> float:
    fixed_factors = {"unit_scale": rng.choice([100, 1000]), "negated_amount": -1}
    factor = fixed_factors.get(operator) or rng.choice([rng.uniform(0.55, 0.9), rng.uniform(1.1, 1.6)])
    altered = round(value * factor, 2) if isinstance(value, float) else round(value * factor)
    return altered if altered != value else value + 1


def _alter_prose(operator: str, prose: str, rng: Random) -> str | None:
    matches = list(PROSE_TARGETS[operator].finditer(prose)) if operator in PROSE_TARGETS else []
    if not matches:
        return None
    match = rng.choice(matches)
    old = match[0]
    if operator == "template_leak":
        new = rng.choice(["{{amount}}", "undefined", "NaN"])
    elif operator == "shifted_date":
        new = _shift_date(old, rng)
    elif operator == "flipped_status":
        new = OPPOSITE[old]
    elif "." in old:
        new = f"{_alter_number(operator, float(old), rng):.2f}"
    else:
        new = str(_alter_number(operator, int(old), rng))
    return prose[: match.start()] + new + prose[match.end() :]


def _alter_rows(operator: str, result, rng: Random):
    values = [result, *(value for _, value in _walk(result))]
    tables = [value for value in values if isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict)]
    if not tables:
        return None
    rows = rng.choice(tables)
    first, last = rows[0], rows[-1]
    if operator == "missing_rows":
        del rows[rng.randint(1, len(rows) - 1) :]
    elif operator == "repeated_row":
        rows[:] = [first] * len(rows)
    else:
        keys = [
            key for key in first if key not in VOLATILE_FIELDS and _is_number(first[key]) and first[key] != last[key]
        ]
        if not keys:
            return None
        key = rng.choice(keys)
        first[key], last[key] = last[key], first[key]
    return result


def _suits(operator: str, path: tuple, value) -> bool:
    is_filled_top_field = len(path) == 1 and isinstance(path[0], str) and bool(value)
    match operator:
        case "nulled_fields":
            return is_filled_top_field
        case "dropped_field":
            return is_filled_top_field and path[0] not in OPTIONAL_FIELDS
        case "template_leak":
            return isinstance(value, str)
        case "flipped_status":
            return isinstance(value, bool) or (isinstance(value, str) and value in OPPOSITE)
        case "shifted_date":
            return isinstance(value, str) and bool(DATE.fullmatch(value))
        case "unit_scale":
            return _is_number(value) and value >= 20
    return _is_number(value) and value > 0


def _alter_fields(operator: str, result, rng: Random):
    fields = [(path, value) for path, value in _walk(result) if _suits(operator, path, value)]
    if not fields:
        return None
    count = min(len(fields), 3) if operator == "nulled_fields" else 1
    for (*steps, key), value in rng.sample(fields, count):
        parent = result
        for step in steps:
            parent = parent[step]
        if operator == "dropped_field":
            del parent[key]
        else:
            parent[key] = _altered_value(operator, key, value, rng)
    return result


def _altered_value(operator: str, key: str | int, value, rng: Random):
    match operator:
        case "nulled_fields":
            return None
        case "template_leak":
            return rng.choice(["[object Object]", f"${{{key}}}", "undefined"])
        case "retyped_number":
            return rng.choice(["n/a", [value], {"$numberDecimal": str(value)}])
        case "flipped_status":
            return not value if isinstance(value, bool) else OPPOSITE[value]
        case "shifted_date":
            return _shift_date(value, rng)
    return _alter_number(operator, value, rng)
