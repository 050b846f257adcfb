"""Whatever a file holds, reading it gives spans that the store takes unchanged, or a one-line error."""

import gzip
import json
import random
import re
from dataclasses import replace

import pytest

from chaostrace.traces.conventions import code_location, token_usage
from chaostrace.traces.files import TraceFileError
from chaostrace.traces.store import TraceStore
from traces.samples import JSON_SAMPLES, protobuf, read

ROUNDS = 300
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 2**70, 10**400, float("nan"), float("inf")),
    *("", "0", "1e99", "²", "a\nb", "\0", "\udc00", '"\\ud800"', "0001-01-01T00:00:00+23:00"),
    *([], [None], [[1]], {}, {"\ud800": [float("nan")]}, {"stringValue": 1}),
]


def slots(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def with_an_odd_value(document, rng):
    container, key = rng.choice(list(slots(document)))
    if rng.random() < 0.2:
        del container[key]
    else:
        container[key] = rng.choice(ODD_VALUES)
    return json.dumps(document)


def with_damaged_bytes(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.choice([b"", rng.randbytes(1) + data[at + 1 :], data[at + rng.randint(1, 9) :]])


def check(folder, contents):
    spans, errors = [], []
    for content in contents:
        try:
            spans += read(folder, content)
        except TraceFileError as error:
            errors.append(str(error))
    assert errors
    assert all(error.isprintable() and "trace.json: " in error for error in errors)
    for span in spans:
        assert re.fullmatch("[0-9a-f]{32} [0-9a-f]{16}", f"{span.trace_id} {span.span_id}")
        json.dumps([span.attributes, span.events, token_usage(span), code_location(span)], allow_nan=False)

    apart = {f"{number:032x}": span for number, span in enumerate(spans)}
    store = TraceStore(folder)
    store.add(replace(span, trace_id=trace_id) for trace_id, span in apart.items())
    stored = store.load(list(apart))
    assert [replace(stored[key].spans[0], trace_id=span.trace_id) for key, span in apart.items()] == spans


@pytest.mark.parametrize("sample", JSON_SAMPLES)
def test_odd_values(tmp_path, sample):
    rng = random.Random(sample)
    check(tmp_path, (with_an_odd_value(JSON_SAMPLES[sample](), rng) for _ in range(ROUNDS)))


def test_damaged_bytes(tmp_path):
    rng = random.Random(1)
    binary = protobuf().SerializeToString()
    originals = [json.dumps(sample(), indent=1, ensure_ascii=False).encode() for sample in JSON_SAMPLES.values()]
    originals += [binary, len(binary).to_bytes(4) + binary, gzip.compress(binary, mtime=0)]
    check(tmp_path, (with_damaged_bytes(original, rng) for original in originals for _ in range(ROUNDS // 3)))
