"""What the usual words of errors mean. They are read in English, and only where no status or attribute tells."""

import re

ERROR_CHARACTERS = 500
"""How much of an error is read. The rest is usually a dump of data, whose words mean nothing."""
_ERROR_KEYS = 4
"""An error that is returned as an object has a flag, a message, and perhaps a code and a hint."""
_MESSAGE_CHARACTERS = 600
_MESSAGE_LINES = 3
_REMARK_CHARACTERS = 300
"""Text that is longer than these is a log or a document."""


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


def _status(codes: str) -> str:
    """An HTTP status, as opposed to an amount or an id that has the same digits."""
    return rf"(^\W*|\(|(http|status|code|error)\W*)({codes})\b(?![.,]\d| ?m?s\b)"


# Frameworks raise these to hand over, to pause for a person or to stop. They mark a span as failed, but nothing broke.
CONTROL_FLOW = re.compile(
    r"ParentCommand|Interrupt(Exception)?\b(?!ed)|^\W*Command\(|GeneratorExit|StopAsyncIteration|CancelledError"
    r"|ApprovalRequired|CallDeferred|HumanFeedbackPending|^(task |operation )?(was )?cancell?ed\b"
    r"|(?i:(requires?|needs?|awaiting|waiting for|pending) (human |user |your )?(approval|confirmation))"
)
CANCELLED = re.compile(r"CancelledError|^(task |operation )?(was )?cancell?ed\b")
KILLED = _any_of(r"\b(stopped|killed|terminated|SIGTERM|SIGKILL)\b")

STATUS_CODE = _any_of(_status(r"[45]\d\d"))
TIMED_OUT = _any_of(r"time[d ]*-?\s?out(?!=)|deadline")
DEADLINE = _any_of(TIMED_OUT.pattern, _status("504"), r"gave up|no (answer|response|reply)")
CONNECTION_BROKE = _any_of(
    r"connection ?(was )?(reset|aborted|closed|lost)|\bE(CONNRESET|CONNABORTED|PIPE)|broken ?pipe|socket hang up",
    r"(server|remote) ?disconnected|closed (the )?connection|RemoteProtocolError|\bReadError",
)
RATE_LIMIT = _any_of(_status("429"), r"rate.?limit|too many requests|resource.?exhausted|throttl")
NOT_AUTHENTICATED = _any_of(
    _status("401"),
    r"unauthori[sz]ed|unauthenticated|AuthenticationError|invalid_token|token.{0,12}expired|ExpiredToken",
)
SESSION_GONE = _any_of(r"session.{0,45}(not found|terminated|expired)|(invalid|unknown|expired|no valid) session")
SERVICE_TROUBLE = _any_of(
    _status("50[0-4]|403"),
    RATE_LIMIT.pattern,
    NOT_AUTHENTICATED.pattern,
    r"\b(server|internal) error|bad gateway|upstream|unreachable|backend|overloaded|outage",
    r"(service|server|temporarily|currently|^\W*|error\W*)(is | )?unavailable|(again|retry|back) later",
    r"connect(ion)?s? ?(refused|reset|closed|error|aborted|lost|failed|pool)|\bECONN[RA]|max retries",
    r"quota(?!t)|forbidden|(access|permission) denied|credential|api.key|out of memory|went wrong|maintenance",
)
INFRASTRUCTURE = _any_of(
    r"name resolution|getaddrinfo|service not known|\bENOTFOUND|no route to host|\bSSL\w*\W+(error|hand|cert)",
    r"(not|unable to|failed to) connect|StatusCode\.(UNAVAILABLE|INTERNAL)|Service.?Unavailable|slow.?down",
    r"Internal.?(Error|Failure)|Access.?Denied|permission.denied|too many (connections|clients|open files)",
    r"deadlock|database is locked|no space left|segmentation fault",
)
"""What lies under a service: the network, a database or the machine."""
CRASH = _any_of(r"traceback|\b(Attribute|Type|Key|Index|Name|Runtime)Error|nonetype|null.?pointer|crash|unexpectedly")
"""A program's own exception. Whose fault that is depends on who wrote the program."""

BAD_REQUEST = _any_of(r"\b4(00|22)\b|bad.?request|invalid.?request")
NOTHING_THERE = _any_of(r"not found|no such|\bno( \w+){1,3} found|does(n't| not) exist")
ABOUT_THE_REQUEST = _any_of(
    NOTHING_THERE.pattern,
    _status("400|404|409|422"),
    r"\bno \w+|(?<!could )(?<!did )\bnot (?!respond|reach)|cannot|can't|(is|are|does|do)n't",
    r"must|should|only|already",
    r"unknown|invalid|validation|ValueError|insufficient|required|missing|syntax|mismatch|exceeds|violat|blocked",
)
TROUBLE_OR_A_WAIT = _any_of(r"\b(later|backend|upstream)\b|(temporarily|currently) unavailable")
"""A service that is down says these, and so does one whose answer is not ready."""
NOT_YET = _any_of(_status("202|409|412|42[3458]"), "FAILED_PRECONDITION")
"""The statuses by which HTTP and gRPC say that the service is well, and that what was asked for is not ready."""
WRONG_PARAMETERS = _any_of(
    r"(unexpected|unknown|unrecogni[sz]ed|unsupported|additional|extra|missing)( \w+){0,3} "
    r"(arg|param|prop|field|key|input)",
    r"(arg|param|prop|field|key)\w*.{0,60}\b(required|missing|not (allowed|permitted|expected|recogni|supported))",
    r"required (\w+ )?(arg|param|prop|field)|\W (is )?(a )?required|no longer|deprecated|expected \w+, (received|got)",
)
"""A schema's complaint about which parameters were given, as opposed to one about their values."""
UNKNOWN_TASK = _any_of(r"task.{0,50}not.?found|(unknown|no such) task")
WRONG_FORMAT = _any_of(r"format|pattern|must be an? (valid )?(str|int|num|array|list|object|bool)|type.?error")
FILTERED = _any_of(r"content.?(filter|policy|management policy)|ResponsibleAIPolicy")

# The finish reasons of OpenAI, Anthropic, Gemini, Bedrock, Ollama and Cohere.
FAULTY_FINISHES = {
    "token_limit": re.compile(r"length|max_?(output_?)?tokens|incomplete|context_window"),
    "content_filter": re.compile(r"filter|safety|recitation|refusal|prohibited|blocklist|spii|guardrail|toxic"),
    "malformed_tool_call": re.compile(r"malformed|unexpected_tool"),
    "stream_error": re.compile(r"^error$"),
}
OPENS_AN_OBJECT = re.compile(r"""\s*\{\s*(["'}]|$)""")
# The chat templates of open models, which a server leaves in the text when it fails to parse them.
CALL_MARKUP = re.compile(
    r"<[|\uff5c]?(\w+:)?(tool[_\u2581]?(call|use|code)s?|function(_calls?)?[ =>]|invoke name|python_tag)"
    r"|\[TOOL_(CALLS|REQUEST)\]"
    r"""|```tool_|to=functions\.|\{\s*"(name|tool|function)":\s*"[\w.-]+",\s*"(arguments|parameters|args|input)":"""
)
# Text that was decoded with the wrong encoding, or a value that was printed in place of being serialised.
DEBRIS = re.compile(r"\ufffd|[\x00-\x08]|[ÃÂ][\x80-\xbf]|â€|\[object Object\]")
CLOCK_OR_FRESH_ID = re.compile(r"\d\d:\d\d:\d\d[\d.]*|[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{16,}\b|\b1\d{9}(?:\d{3})?\b")

_OPENS_LIKE_AN_ERROR = re.compile(
    r"\W{0,3}((?i:(mcp |tool )?error|exception|traceback|failed|failure|fatal|could not|couldn't|unable to)\b"
    r"|(?i:an error occurred)|[\w.]*(Error|Exception)\b)"
)
_CONTEXT_EXCEEDED = _any_of(
    r"context.?(length|window|size|limit)|maximum context|too many (input )?tokens|(prompt|input) is too long",
    r"token (limit|count).{0,80}exceed|exceed.{0,80}token|request.{0,12}too large",
)
_CALLABLE = r"(tool|function|method|agent|coworker)"
_ABSENT = r"(not (be )?(found|registered|available|defined|known|recogni|exist|a valid|a known)|doesn't exist|unknown)"
_NO_SUCH_TOOL = _any_of(
    rf"(unknown|no such|no|invalid|unavailable|unrecogni[sz]ed|non-?existent|(not|n't) find( the| a)?) ?{_CALLABLE}\b",
    rf"(?<!executing )(?<!calling ){_CALLABLE}\W*(named |name )?\W*(@\W*)?((is|was|does|could) )?{_ABSENT}",
    rf"@\W*(is )?not an? (valid|known|registered) {_CALLABLE}|NoSuchTool|-32601",
)


def exceeds_the_context(error: str) -> bool:
    """A rate limit also speaks of too many tokens, so it is ruled out."""
    said = error[: 4 * ERROR_CHARACTERS]  # Clients wrap a provider's message in several of their own.
    return bool(_CONTEXT_EXCEEDED.search(said)) and not RATE_LIMIT.search(said) and "per min" not in said


def denies_the_tool(error: str, name: str) -> bool:
    """Whether an error says that the tool or agent `name` does not exist, and not that it found nothing."""
    return _NO_SUCH_TOOL.search(error[:ERROR_CHARACTERS].replace(name or "@", "@")) is not None


def is_error_text(text: str) -> bool:
    """A log or a document may open with the word "error" too, so it must be one short message or a traceback."""
    is_one_message = (
        len(text) < _MESSAGE_CHARACTERS and text.strip().count("\n") < _MESSAGE_LINES
    ) or "Traceback" in text[:40]
    return is_one_message and _OPENS_LIKE_AN_ERROR.match(text) is not None


def tells_of_error(result: object) -> bool:
    """Whether a result that is marked as a success is an error's text, or an error's record."""
    if not isinstance(result, dict):
        return isinstance(result, str) and is_error_text(result)
    denied = result.get("ok") is False or result.get("success") is False or result.get("status") == "error"
    explained = any(isinstance(value, str) and " " in value for value in result.values())
    # A record that merely has an `error` field, such as a failed job's, is a good result.
    return len(result) <= _ERROR_KEYS and (bool(result.get("error")) or (denied and explained))


def is_remark(value: object) -> bool:
    """A sentence or two for a person to read, as a tool gives in place of data when it has none."""
    if not isinstance(value, str) or len(value) > _REMARK_CHARACTERS or value.lstrip()[:1] in ("{", "[", "<", ""):
        return False
    return value.isprintable() and len(re.findall(r"\b[A-Za-z]{2,}[ .,:]", value)) >= 2 and "{" not in value
