"""What the usual words of errors mean."""

import re

# Frameworks raise these to hand over, to pause or to stop. They mark a span as failed, but nothing went wrong.
CONTROL_FLOW = re.compile(
    r"ParentCommand|(Graph|Node|Keyboard)Interrupt|GeneratorExit|CancelledError|StopAsyncIteration"
    r"|^(task |operation )?(was )?cancell?ed\b"
)
_OPENS_LIKE_AN_ERROR = re.compile(
    r"\W{0,3}((?i:error|exception|traceback|failed|failure|fatal|could not|couldn't|unable to)\b"
    r"|[\w.]*(Error|Exception)\b)"
)
DEADLINE = re.compile(r"time[d ]*-?\s?out|deadline|ETIMEDOUT|\b504\b|gave up|no (answer|response|reply)", re.IGNORECASE)
SERVICE_TROUBLE = re.compile(
    r"(^\W*|\(|(http|status|code|error)\W*)(50[0-4]|429|40[13])\b|\b(server|internal) error|bad gateway|upstream"
    r"|(service|server|temporarily|currently|^\W*|error\W*)(is | )?unavailable|unreachable|backend|overloaded"
    r"|connect(ion)?s? ?(refused|reset|closed|error|aborted|lost|failed|pool|slots)|ECONN|errno|max retries"
    r"|rate.?limit|too many (req|call|conn)|quota|forbidden|unauthori[sz]ed|(access|permission) denied|credential"
    r"|api.key|unexpected|traceback|crash|nonetype|null.?pointer|out of memory"
    r"|went wrong|(again|retry|back) later|down for|outage",
    re.IGNORECASE,
)
TIMED_OUT = re.compile(r"time[d ]*-?\s?out|deadline|ETIMEDOUT", re.IGNORECASE)
CANCELLED = re.compile(r"CancelledError|^(task |operation )?(was )?cancell?ed\b")
KILLED = re.compile(r"\b(stopped|killed|terminated|SIGTERM|SIGKILL)\b", re.IGNORECASE)
CONNECTION_BROKE = re.compile(
    r"connection ?(was )?(reset|aborted|closed|lost)|ECONN(RESET|ABORTED)|EPIPE|broken ?pipe|socket hang up"
    r"|(server|remote) ?disconnected|closed (the )?connection|RemoteProtocolError|\bReadError",
    re.IGNORECASE,
)
STATUS_CODE = re.compile(r"(^\W*|(http|status|code|error)\W*)[45]\d\d\b(?! ?m?s\b)", re.IGNORECASE)
RATE_LIMIT = re.compile(r"\b429\b|rate.?limit|too many requests|resource.?exhausted|throttl", re.IGNORECASE)
BAD_REQUEST = re.compile(r"\b4(00|22)\b|bad.?request|invalid.?request", re.IGNORECASE)
UNKNOWN_TASK = re.compile(r"task.{0,50}not.?found|(unknown|no such) task", re.IGNORECASE)
NOTHING_THERE = re.compile(r"not found|no such|\bno( \w+){1,3} found", re.IGNORECASE)
ABOUT_THE_REQUEST = re.compile(
    r"not found|no such|\bno \w+|unknown|\b40[49]\b|\b422\b|invalid|validation|must|should|cannot|can't|already"
    r"|not (a |an |in |exist|allowed|available|enough)|insufficient|required|missing|syntax",
    re.IGNORECASE,
)
_CONTEXT_EXCEEDED = re.compile(
    r"context.?(length|window|size|limit)|maximum context|too many (input )?tokens|(prompt|input) is too long"
    r"|token (limit|count).{0,80}exceed|exceed.{0,80}token|request.{0,12}too large",
    re.IGNORECASE,
)
CLOCK_OR_FRESH_ID = re.compile(r"\d\d:\d\d:\d\d[\d.]*|[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{16,}\b|\b1\d{9}(?:\d{3})?\b")


def exceeds_the_context(error: str) -> bool:
    """A rate limit also speaks of too many tokens."""
    return bool(_CONTEXT_EXCEEDED.search(error[:2000])) and not re.search(r"rate.?limit|per min|\b429\b", error, re.I)


def is_error_text(text: str) -> bool:
    """A log or a document may open with the word too, so it must be one short message."""
    is_one_message = (len(text) < 600 and text.strip().count("\n") < 3) or "Traceback" in text[:40]
    return is_one_message and _OPENS_LIKE_AN_ERROR.match(text) is not None


def is_remark(value: object) -> bool:
    """A sentence or two for a person to read, as a tool gives in place of data when it has none."""
    if not isinstance(value, str) or len(value) > 300 or value.lstrip()[:1] in ("{", "[", "<", ""):
        return False
    return value.isprintable() and len(re.findall(r"\b[A-Za-z]{2,}[ .,:]", value)) >= 2 and "{" not in value
