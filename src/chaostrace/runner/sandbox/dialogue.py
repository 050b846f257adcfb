"""Gives a program that starts once the turns of a conversation, each when it has answered the one before."""

import array
import fcntl
import os
import termios
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil

from chaostrace.chaos.run import Doubt
from chaostrace.runner.sandbox.subject import Stage

_SILENT_READER_SECONDS = 0.3
_AFTER_OUTPUT_SECONDS = 1.0
_WITHOUT_OUTPUT_SECONDS = 5.0
_PROMPT_SECONDS = 0.5
"""A program that was only waiting for a line begins to act on it within this time."""
_PAUSES = Doubt(
    "the program paused within a turn, and a pause cannot be told from a turn's end, since it is not seen to wait for "
    "its input. Put {input} in the command, so that it runs once for each turn"
)
_TANGLED = Doubt(
    "the answers to the turns could not be told apart. Have the program read one line, and print and flush its answer, "
    "before it reads the next. Or put {input} in the command, so that it runs once for each turn"
)


class Dialogue:
    """A turn is over when the program waits to read. Where that cannot be seen, it is over once all has gone quiet."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._lines = [f"{' '.join(turn.splitlines())}\n".encode(errors="replace") for turn in stage.turns]
        reading, writing = os.pipe()
        os.set_blocking(writing, False)
        self.stdin, self._pipe = os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=0)
        self._unsent = b""
        self._starts: list[int] = []
        """How much it had printed when each turn was sent."""
        self._is_seen_reading = self._reads_ahead = False
        self._has_guessed = self._is_unproved = False
        """Whether any turn was ended by quiet alone, and whether the program has yet to act after the last such."""
        self._state: tuple[float, ...] = ()
        self._longest_quiet = 0.0
        """Since it was last sent a line, or printed or called anything."""
        self._since = time.monotonic()

    def close(self) -> None:
        self._stage.run.turn = lambda: len(self._starts) or 1
        self._pipe.close()
        self.stdin.close()

    def tend(self, pid: int, output: int) -> None:
        """Call this often while the program runs. `output` is the file that it prints to."""
        has_more = len(self._starts) < len(self._lines)
        if has_more or self._has_guessed:
            self._look(family := _family_of(pid), output)
        if has_more and self._is_taken() and self._is_over(family, output):
            self._starts.append(os.fstat(output).st_size)
            self._stage.begin_turn(len(self._starts))
            self._unsent = self._lines[len(self._starts) - 1]
            self._since, self._longest_quiet = time.monotonic(), 0
            if len(self._starts) == len(self._lines) > 1 and not self._stage.run.records and self._is_mute:
                # It reads all that it is given before it acts, so only the lines that it prints mark the turns.
                self._reads_ahead = True
                self._stage.run.turn = lambda: min(1 + len(self._printed(output)), len(self._lines))
        if self._unsent:
            self._unsent = self._unsent[self._pipe.write(self._unsent) or 0 :]
        if len(self._starts) == len(self._lines) and not self._unsent:
            self._pipe.close()

    def answers(self, output: bytes, *, has_failed: bool) -> tuple[str, ...]:
        """One for each turn that was reached. What it printed before the first is part of that one."""
        cuts = [0, *self._starts[1:], len(output)]
        parts = [output[start:end] for start, end in pairwise(cuts)]
        if len(parts) > 1 and self._is_mute:
            lines = [line for line in output[self._starts[0] :].splitlines(keepends=True) if line.strip()]
            if self._reads_ahead and has_failed and len(lines) < len(parts):
                parts = [*lines, b""]
            elif len(lines) == len(parts):
                parts = lines
            elif not has_failed and lines:
                self._stage.run.doubt(_TANGLED)
        parts += [b""] * (0 if has_failed else len(self._lines) - len(parts))
        return tuple(part.decode(errors="replace") for part in parts)

    @property
    def has_read_all(self) -> bool:
        return len(self._starts) == len(self._lines) and self._is_taken()

    @property
    def _is_mute(self) -> bool:
        return len(set(self._starts)) == 1

    def _printed(self, output: int) -> list[bytes]:
        printed = os.pread(output, os.fstat(output).st_size, self._starts[0])
        return [line for line in printed.split(b"\n")[:-1] if line.strip()]

    def _is_taken(self) -> bool:
        fcntl.ioctl(self.stdin, termios.FIONREAD, unread := array.array("i", [0]))
        return not (self._unsent or unread[0])

    def _look(self, family: list[psutil.Process], output: int) -> None:
        """Note how long all has been quiet. What ends the quiet may show that a turn's end was guessed wrongly."""
        run = self._stage.run
        state = (os.fstat(output).st_size, len(run.records), _work_done(family))
        if self._has_guessed and state[:2] != self._state[:2]:
            if self._is_unproved:
                has_paused = self._longest_quiet > _PROMPT_SECONDS or not self._is_taken()
            else:  # Only the last turn outlasts such a pause. With no fault to cause it, the others may have had one.
                has_paused = self._longest_quiet > self._patience(self._state[0]) and not run.injections
            if has_paused and not self._reads_ahead and _PAUSES not in run.doubts:
                run.doubt(_PAUSES)
            self._is_unproved, self._longest_quiet = False, 0
        is_in_a_call = any(not each.end_ns and each.call.via != "model" for each in run.records)
        if state != self._state or is_in_a_call or _is_running(family):
            self._state, self._since = state, time.monotonic()
        self._longest_quiet = max(self._longest_quiet, time.monotonic() - self._since)

    def _patience(self, printed: float) -> float:
        return _AFTER_OUTPUT_SECONDS if printed > self._starts[-1] else _WITHOUT_OUTPUT_SECONDS

    def _is_over(self, family: list[psutil.Process], output: int) -> bool:
        readers, quiet_seconds = list(self._readers(family)), time.monotonic() - self._since
        printed = os.fstat(output).st_size
        has_answered = not self._starts or printed > self._starts[-1]
        if any(readers):
            self._is_seen_reading = True
            return has_answered or quiet_seconds > _SILENT_READER_SECONDS
        if self._is_seen_reading:
            return False
        if not self._starts:
            return bool(readers) or quiet_seconds > _SILENT_READER_SECONDS
        if is_over := quiet_seconds > self._patience(printed):
            self._has_guessed = self._is_unproved = True
        return is_over

    def _readers(self, family: list[psutil.Process]) -> Iterator[bool]:
        """For each thread that Linux shows to be waiting on our pipe, whether it is its process's main one."""
        ours = os.fstat(self.stdin.fileno()).st_ino
        for thread in (each for member in family for each in Path(f"/proc/{member.pid}/task").glob("*")):
            with suppress(OSError, ValueError, IndexError):
                if "pipe_read" in (thread / "wchan").read_text():
                    descriptor = int((thread / "syscall").read_text().split()[1], 16)
                    if (thread / "fd" / str(descriptor)).stat().st_ino == ours:
                        yield thread.name == thread.parents[1].name


def _family_of(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def _is_running(family: list[psutil.Process]) -> bool:
    """On a busy machine, a program that waits for a core is not quiet."""
    with suppress(psutil.Error):
        return any(member.status() == psutil.STATUS_RUNNING for member in family)
    return True


def _work_done(family: list[psutil.Process]) -> float:
    """In tenths of a second, so that an idle event loop's timers do not count as work."""
    with suppress(psutil.Error):
        return round(sum(sum(member.cpu_times()[:2]) for member in family), 1)
    return time.monotonic()
