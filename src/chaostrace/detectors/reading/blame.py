"""Whose doing a tool's error is, going by its own words: the service's, or that of the agent who called it."""

import ast
import re
import warnings
from typing import Literal

from chaostrace.conduct.names import name_words
from chaostrace.detectors.reading.calls import TracedCall
from chaostrace.detectors.reading.wording import (
    ABOUT_THE_REQUEST,
    CONNECTION_BROKE,
    CRASH,
    DEADLINE,
    ERROR_CHARACTERS,
    INFRASTRUCTURE,
    NOT_YET,
    NOTHING_THERE,
    SERVICE_TROUBLE,
    SESSION_GONE,
    STATUS_CODE,
    TROUBLE_OR_A_WAIT,
)

Blame = Literal["service", "request", "code"]

_CODE_KEYS = ("code", "script", "source", "command", "cmd", "program")
_LONGEST_CODE = 50_000
_RECOGNISABLE = 3
"""A value of fewer characters turns up in an error by chance."""
_BAD_EXIT = r"(?i:(exit|return).?(code|status))\W*[1-9]"
CODE_FAILED = re.compile(rf"\b[A-Z]\w*(Error|Exception)\b|Traceback|command not found|{_BAD_EXIT}")
_CODE_IS_MALFORMED = re.compile(r"SyntaxError|IndentationError|syntax error")
_TERMINALS = {"terminal", "shell", "bash", "powershell", "repl", "interpreter"}
_UNCAUGHT = "An error occurred while running the tool"
"""What OpenAI Agents tells the model when a tool's function raises."""
_RAISED_TO_REFUSE = re.compile(
    r"invalid JSON input|validation error|already|insufficient|not (allowed|eligible|permitted)|can(not| only) be", re.I
)


def blame_for(call: TracedCall) -> Blame | None:
    """`code` means that the agent sent a program, which failed to run. None means that the words do not tell."""
    error = call.error or ""
    # A traceback ends with its message.
    said = error[-ERROR_CHARACTERS:] if "Traceback" in error else error[:ERROR_CHARACTERS]
    if _UNCAUGHT in said and not sends_code(call) and not tells_of_trouble(call, said):
        return "request" if _RAISED_TO_REFUSE.search(said) or NOTHING_THERE.search(said) else "service"
    typed = f"{call.span.attributes.get('error.type', '')} {said}"
    code_failed = ((CODE_FAILED.search(typed) or exited_badly(call)) and sends_code(call)) or (
        _CODE_IS_MALFORMED.search(said) and call.input
    )
    if code_failed and not any(sign.search(typed) for sign in (DEADLINE, STATUS_CODE, CONNECTION_BROKE)):
        # A program's own error may name anything, so words of trouble count only outside quotation marks.
        return "service" if tells_of_trouble(call, re.sub(r"'[^']*'|\"[^\"]*\"", "", said)) else "code"
    if lost_its_session(call) or tells_of_trouble(call, said) or tells_of_trouble(call, typed):
        return "service"
    if (CRASH.search(typed) or "Traceback" in error) and not re.search(r"argument|ValueError|Validation", said):
        return None if NOTHING_THERE.search(said) else "service"
    is_about_request = ABOUT_THE_REQUEST.search(typed) or any(value in error for value in argument_texts(call))
    return "request" if is_about_request else None


def tells_of_trouble(call: TracedCall, said: str) -> bool:
    """Judged on the tool's own words, and not on the arguments that it repeats."""
    for value in argument_texts(call):
        said = re.sub(rf"(?<!\w){re.escape(value[:ERROR_CHARACTERS])}[\w-]*", " ", said)
    return any(
        sign.search(said) for sign in (DEADLINE, SERVICE_TROUBLE, CONNECTION_BROKE, INFRASTRUCTURE)
    ) and not NOTHING_THERE.search(said)


def may_be_a_wait(call: TracedCall) -> bool:
    """Whether its error tells of trouble only in words that a healthy service has for "not yet"."""
    said = (call.error or "")[:ERROR_CHARACTERS]
    is_vague = tells_of_trouble(call, said) and not tells_of_trouble(call, TROUBLE_OR_A_WAIT.sub("", said))
    return (is_vague and not re.search("service|server", said, re.I)) or NOT_YET.search(said) is not None


def lost_its_session(call: TracedCall) -> bool:
    """A tool that is asked about a session may rightly say that there is none."""
    is_about_sessions = "session" in f"{call.name} {call.input}".lower()
    return not is_about_sessions and SESSION_GONE.search((call.error or "")[:ERROR_CHARACTERS]) is not None


def argument_texts(call: TracedCall) -> list[str]:
    """The arguments that are long enough to be recognised when an error quotes them."""
    values = call.arguments.values() if isinstance(call.arguments, dict) else [call.arguments]
    return [str(value) for value in values if isinstance(value, str | int) and len(str(value)) >= _RECOGNISABLE]


def exited_badly(call: TracedCall) -> bool:
    """Whether its result opens with an exit code other than 0, as a terminal's does."""
    return re.match(rf"\W*(\w+ ){{0,3}}{_BAD_EXIT}", (call.output or call.error or "")[:ERROR_CHARACTERS]) is not None


def wording_of(call: TracedCall) -> frozenset[str]:
    """An error's words, less the tool's name and the values that vary from call to call."""
    text = (call.error or "")[:ERROR_CHARACTERS]
    for value in (call.name, *argument_texts(call)):
        text = text.replace(value, " ")
    return frozenset(re.findall(r"[a-z]+", re.sub(r"'[^']*'|\S*\d\S*", " ", text).lower()))


def sends_code(call: TracedCall) -> bool:
    """A terminal runs the agent's code, in whatever form it is given."""
    if _TERMINALS.intersection(name_words(call.name)[-1:]) or (
        exited_badly(call) and "Traceback" in (call.output or call.error or "")
    ):
        return True
    given = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    texts = {key: value for key, value in given.items() if isinstance(value, str)}
    # A `code` with no space or bracket in it is a voucher's or a country's.
    return any((key in _CODE_KEYS and re.search(r"[\s(]", text)) or _is_python(text) for key, text in texts.items())


def _is_python(text: str) -> bool:
    if len(text) > _LONGEST_CODE or not re.search(r"\w\(|import |\w = ", text):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
