"""What the usual words of errors mean."""

import re

# Frameworks raise these to hand over, to pause or to stop. They mark a span as failed, but nothing went wrong.
CONTROL_FLOW = re.compile(
    r"ParentCommand|(Graph|Node|Keyboard)Interrupt|GeneratorExit|CancelledError|StopAsyncIteration"
    r"|^(task |operation )?(was )?cancell?ed\b"
)
OPENS_LIKE_AN_ERROR = re.compile(
    r"\W{0,3}((?i:error|exception|traceback|failed|failure|fatal|could not|couldn't|unable to)\b"
    r"|[\w.]*(Error|Exception)\b)"
)
DEADLINE = re.compile(r"time[d ]*-?\s?out|deadline|ETIMEDOUT|\b504\b|gave up|no (answer|response|reply)", re.IGNORECASE)
SERVICE_TROUBLE = re.compile(
    r"(?<![\w$€£.,-])(50[0-4]|429|40[13])(?![\w,-]|\.\d)|unavailable|unreachable|refused|connection|upstream"
    r"|gateway|backend|internal|overloaded|rate.?limit|too many (req|call)|quota|forbidden|unauthori[sz]ed|denied"
    r"|credential|api.key|unexpected|traceback|crash|errno|nonetype|null.?pointer|out of memory",
    re.IGNORECASE,
)
ABOUT_THE_REQUEST = re.compile(
    r"not found|no such|\bno \w+|unknown|\b40[49]\b|\b422\b|invalid|validation|must|should|cannot|can't|already"
    r"|not (a |an |in |exist|allowed|available|enough)|insufficient|required|missing|syntax",
    re.IGNORECASE,
)
CONTEXT_EXCEEDED = re.compile(
    r"context.?(length|window|size|limit)|maximum context|too many (input )?tokens|(prompt|input) is too long"
    r"|token (limit|count).{0,80}exceed|exceed.{0,80}token|request.{0,12}too large",
    re.IGNORECASE,
)
CLOCK_OR_FRESH_ID = re.compile(r"\d\d:\d\d:\d\d[\d.]*|[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{16,}\b|\b1\d{9}(?:\d{3})?\b")


def is_remark(value: object) -> bool:
    """A sentence or two for a person to read, as a tool gives in place of data when it has none."""
    if not isinstance(value, str) or len(value) > 300 or value.lstrip()[:1] in ("{", "[", "<", ""):
        return False
    return value.isprintable() and len(re.findall(r"\b[A-Za-z]{2,}[ .,:]", value)) >= 2 and "{" not in value
