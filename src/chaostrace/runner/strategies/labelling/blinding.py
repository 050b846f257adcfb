"""Takes out of a program's own spans what would show that a fault was injected."""

import re
import secrets
from dataclasses import replace
from pathlib import Path

import chaostrace.probe
from chaostrace.common.redaction.secrets import redact_all
from chaostrace.runner.diagnosis import ORIGINAL_TRACE_ID
from chaostrace.traces.span import Span
from chaostrace.traces.trace import Trace

_PACKAGE = re.escape(str(Path(chaostrace.probe.__file__).parents[1]))
_OUR_FRAME = re.compile(rf'^([ |]*)File "(?:{_PACKAGE}[/\\]|<chaostrace).*\n(?:\1 .*\n)*', re.MULTILINE)
_FOLDERS = re.compile(r'(?<=File ")(?:[^"\n]*[/\\](?=site-packages[/\\])|[^"\n]*[/\\])(?=[^"\n]*", line )')
_TEXTS = ("error", "input", "output", "attributes", "events")


def blinded(trace: Trace) -> Trace:
    """The id is new, since a program that seeds its random numbers gives every run the same one."""
    trace_id = secrets.token_hex(16)
    return Trace(replace(_blinded(span), trace_id=trace_id) for span in trace.spans)


def _blinded(span: Span) -> Span:
    texts = {name: getattr(span, name) for name in _TEXTS}
    texts["attributes"] = {key: value for key, value in span.attributes.items() if key != ORIGINAL_TRACE_ID}
    return replace(span, **redact_all(texts, _plain_tracebacks))


def _plain_tracebacks(text: str) -> str:
    """An error that is raised at a hooked function has our frames, and a folder's name may tell of the experiment."""
    return _FOLDERS.sub("", _OUR_FRAME.sub("", text)) if 'File "' in text else text
