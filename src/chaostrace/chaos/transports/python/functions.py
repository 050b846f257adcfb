"""The in-process transport: a call of a Python function."""

import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import Token
from dataclasses import dataclass, field
from typing import Any

from chaostrace.chaos.driver import Crossing, Send, drive, drive_blocking
from chaostrace.chaos.run import Doubt, new_span_id
from chaostrace.chaos.transports.python.current import CURRENT, Place
from chaostrace.chaos.transports.python.forgeries import doubt_about
from chaostrace.chaos.transports.python.interruptions import AsyncLocal, BlockingLocal
from chaostrace.chaos.transports.python.values import like, patched, plain, result_text
from chaostrace.faults.base import Boundary, Call, Reply

_JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
# Arguments that a framework supplies are not recorded. They differ on every run, and hold handles and credentials.
_FROM_A_FRAMEWORK = re.compile(r"(?:Run|Tool)?Context(?:Wrapper)?\b|\b(?:Tool)?Runtime\b|RunnableConfig|Injected[A-Z]")
_DESCRIPTION = re.compile(r"""[,=]\s*(["']).*?(?<!\\)\1""")


@dataclass(frozen=True)
class Verdicts:
    """How a guardrail function's return value says pass or block."""

    passes: Any
    blocks: Callable[[Any], bool]
    is_guessed: bool = False
    """Whether `passes` is True only because nothing said otherwise."""


@dataclass(eq=False)
class Site:
    """A decorated function, and how to inject faults into its calls."""

    function: Callable[..., Any]
    boundary: Boundary
    name: str
    error: Callable[[str], BaseException] = RuntimeError
    verdicts: Verdicts | None = None
    shown: Collection[str] | None = None
    """The parameters that make up the call, if a framework supplies others."""
    hidden: Collection[str] = ()
    group: dict[str, "Site"] = field(default_factory=dict)
    """The functions that a call may be misrouted among."""

    def __post_init__(self) -> None:
        self.is_async = inspect.iscoroutinefunction(self.function)
        self.signature = inspect.signature(self.function)
        self.group[self.name] = self
        parameters = self.signature.parameters.values()
        types = {each.name: _DESCRIPTION.sub("", str(each.annotation)) for each in parameters}
        supplied = {name for name, kind in types.items() if _FROM_A_FRAMEWORK.search(kind)}
        self._hidden = {"self", "cls", "ctx", *supplied, *self.hidden}

    def is_shown(self, name: str) -> bool:
        return name not in self._hidden if self.shown is None else name in self.shown

    def can_reach(self, peer: "Site") -> bool:
        return peer.name != self.name and (self.is_async or not peer.is_async)

    @functools.cached_property
    def schema(self) -> dict[str, Any]:
        named = [p for p in self.signature.parameters.values() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        types = {p.name: _JSON_TYPES.get(getattr(p.annotation, "__name__", str(p.annotation))) for p in named}
        required = [p.name for p in named if p.default is p.empty and self.is_shown(p.name)]
        return {"required": required, "properties": {name: {"type": types[name]} for name in required}}

    @functools.cached_property
    def positional(self) -> list[str]:
        parameters = self.signature.parameters.values()
        return [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]

    def wrapped(self) -> Callable[..., Any]:
        """Wrap the function, keeping its signature. Outside a run the wrapper only calls it."""
        function, current = self.function, CURRENT.get

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if (place := current()) is None:
                return function(*args, **kwargs)
            call = _BlockingCall(self, place, args, kwargs)
            return call.outcome(drive_blocking(call.crossing(), call))

        @functools.wraps(function)
        async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
            if (place := current()) is None:
                return await function(*args, **kwargs)
            call = _AsyncCall(self, place, args, kwargs)
            return call.outcome(await drive(call.crossing(), call))

        return async_wrapper if self.is_async else wrapper


class _FunctionCall:
    def __init__(self, site: Site, place: Place, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.over = place.run.over
        self._site, self._place, self._args, self._kwargs = site, place, args, kwargs
        self._span_id = new_span_id()
        self._results: list[tuple[Reply, Any, bool]] = []
        names = site.positional + [f"arg{number}" for number in range(len(site.positional), len(args))]
        self._names = names[: len(args)]
        self._arguments = dict(zip(names, args, strict=False)) | kwargs
        shown = {name: plain(value) for name, value in self._arguments.items() if site.is_shown(name)}
        self._text_name = None
        payload: Any = shown
        if site.boundary in ("delegation", "guardrail"):
            self._text_name = next((name for name in shown if isinstance(self._arguments[name], str)), None)
            payload = shown[self._text_name] if self._text_name else result_text(shown)
        peers = {name: peer.schema for name, peer in site.group.items() if site.can_reach(peer)}
        self._call = Call(site.boundary, site.name, place.agent, payload, peers=peers, via="decorator")

    def crossing(self) -> Crossing:
        return self._place.run.cross(self._call, self._place.span_id, self._span_id)

    def outcome(self, reply: Reply) -> Any:
        """Return or raise what the caller gets."""
        for read, value, was_raised in self._results:
            if read == reply:
                if was_raised:
                    raise value
                return value
        if reply.is_error:
            with self._our_own("error"):
                error = self._site.error(reply.text)
            raise error
        if self._site.verdicts:
            forged = self._site.verdicts.passes
        else:
            forged = like(self._results[-1][1], reply.text) if self._results else reply.text
        real = [value for _, value, was_raised in self._results if not was_raised]
        is_guessed = self._site.verdicts.is_guessed if self._site.verdicts else None
        if doubt := doubt_about(self._site.name, self._site.signature, forged, real, is_guessed):
            self._place.run.doubt(doubt)
        return forged

    @contextmanager
    def _our_own(self, argument: str) -> Iterator[None]:
        """What the decorator's own arguments raise is no failure of the program."""
        try:
            yield
        except Exception as error:
            self._place.run.doubt(Doubt(f"the `{argument}` of the decorator on {self._site.name} raised {error!r}"))
            raise

    def _enter(self, call: Call) -> Token[Place | None]:
        agent = call.target if call.boundary == "delegation" else self._place.agent
        return CURRENT.set(Place(self._place.run, self._span_id, agent))

    def _invoke(self, call: Call) -> Any:
        if call.target == self._call.target and call.payload is self._call.payload:
            return self._site.function(*self._args, **self._kwargs)
        site = self._site.group.get(call.target, self._site)
        if isinstance(call.payload, Mapping):
            given = {name: value for name, value in self._arguments.items() if self._site.is_shown(name)}
            supplied = {n: v for n, v in self._arguments.items() if n not in given and n in site.signature.parameters}
            return site.function(**supplied, **patched(given, dict(call.payload)))
        arguments = self._arguments | ({self._text_name: call.payload} if self._text_name else {})
        return site.function(*(arguments[name] for name in self._names), **{k: arguments[k] for k in self._kwargs})

    def _read(self, value: Any, *, was_raised: bool) -> Reply:
        if was_raised:
            reply = Reply(f"{type(value).__name__}: {value}", is_error=True)
        elif verdicts := self._site.verdicts:
            with self._our_own("blocks"):
                reply = Reply(result_text(value), is_error=True) if verdicts.blocks(value) else Reply("")
        else:
            reply = Reply(result_text(value))
        self._results.append((reply, value, was_raised))
        return reply


class _BlockingCall(_FunctionCall, BlockingLocal):
    def send(self, step: Send) -> Reply:
        token = self._enter(step.call)
        try:
            value = self._invoke(step.call)
        except Exception as error:
            return self._read(error, was_raised=True)
        finally:
            CURRENT.reset(token)
        return self._read(value, was_raised=False)


class _AsyncCall(_FunctionCall, AsyncLocal):
    async def send(self, step: Send) -> Reply:
        token = self._enter(step.call)
        try:
            value = self._invoke(step.call)
            value = await value if inspect.iscoroutine(value) else value
        except Exception as error:
            return self._read(error, was_raised=True)
        finally:
            CURRENT.reset(token)
        return self._read(value, was_raised=False)
