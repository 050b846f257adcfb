"""Runs other programs, and makes sure that none of their child processes is left running."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import psutil

from chaostrace.errors import ChaostraceError
from chaostrace.runner.subjects.base import Finish, Stage, past_deadline

MAX_OUTPUT_BYTES = 64 * 1024 * 1024
SHELL_SECONDS = 600
_DETAIL_BYTES = 4_000
_GRACE_SECONDS = 1.0
_WATCH_SECONDS = 0.25


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    stdin: bytes = b""

    @property
    def name(self) -> str:
        return shlex.join(self.command)

    def execute(self, stage: Stage) -> Finish:
        environment = {**os.environ, **stage.upstream_variables, **stage.process_variables}
        ended = _execute(self.command, self.stdin, environment, stage.deadline_seconds, leave_children=False)
        failure = None
        if ended.code is None:
            failure = past_deadline(stage)
        elif ended.code:
            failure = f"exited with code {ended.code}" if ended.code > 0 else f"was killed by signal {-ended.code}"
        elif len(ended.output) > MAX_OUTPUT_BYTES:
            failure = f"printed more than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB"
        output = ended.output[:MAX_OUTPUT_BYTES].decode(errors="replace")
        return Finish(output, ended.seconds, failure, ended.errors, ended.code is None, ended.code)


@dataclass(frozen=True)
class Ended:
    code: int | None
    """None if it was stopped at its deadline."""
    output: bytes
    errors: str
    seconds: float

    @property
    def said(self) -> str:
        """The end of its standard error, or else of its output, on one line."""
        return " ".join((self.errors.strip() or self.output[-_DETAIL_BYTES:].decode(errors="replace")).split())[-300:]


def shell(command: str, stdin: str = "") -> Ended:
    """Run one of a plan's shell commands. Its background processes stay up, so that `setup` can start a server."""
    return _execute(command, stdin.encode(errors="replace"), os.environ, SHELL_SECONDS, leave_children=True)


def _execute(
    command: Sequence[str] | str, stdin: bytes, environment: Mapping[str, str], seconds: float, *, leave_children: bool
) -> Ended:
    # Files, not pipes: a child that outlives the program would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        started = time.monotonic()
        try:
            process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                stdin=given,
                stdout=output,
                stderr=errors,
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise ChaostraceError(f"cannot start {command[0]}: {error.strerror}") from None
        except ValueError as error:
            raise ChaostraceError(
                f"a command has a character that cannot be passed on in this locale: {error}"
            ) from None
        family: set[psutil.Process] = set()
        code = None
        try:
            while code is None and (left := started + seconds - time.monotonic()) > 0:
                with suppress(subprocess.TimeoutExpired):
                    code = process.wait(min(left, _WATCH_SECONDS))
                # A child with its own session, such as an MCP server, can be found only while its parent is alive.
                if code is None:
                    family.update(_descendants(process.pid))
        finally:
            took = time.monotonic() - started
            if code is None or not leave_children:
                _stop(process, family)
        output.seek(0)
        return Ended(code, output.read(MAX_OUTPUT_BYTES + 1), _tail(errors), took)


def _descendants(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def _stop(process: subprocess.Popen[bytes], family: set[psutil.Process]) -> None:
    if process.poll() is None:
        family.update(_descendants(process.pid))
    for force in (False, True):
        (process.kill if force else process.terminate)()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)
        for member in family:
            with suppress(psutil.Error):
                (member.kill if force else member.terminate)()
        give_up = time.monotonic() + _GRACE_SECONDS
        while (process.poll() is None or any(map(_is_alive, family))) and time.monotonic() < give_up:
            time.sleep(0.01)


def _is_alive(member: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
    return False


def _tail(file: IO[bytes]) -> str:
    """Cut only at line ends, since a credential that is cut in two could not be recognised and redacted."""
    start = file.seek(max(file.seek(0, os.SEEK_END) - _DETAIL_BYTES, 0))
    text = file.read().decode(errors="replace")
    return text.partition("\n")[2] or text.partition(" ")[2] if start else text
