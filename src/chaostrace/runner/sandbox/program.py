"""A command as the subject under test."""

import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import IO

from chaostrace.chaos.transports.stdio.run_discovery import announced
from chaostrace.runner.model import Finish
from chaostrace.runner.sandbox.processes import MAX_OUTPUT_BYTES, execute
from chaostrace.runner.sandbox.subject import Stage, past_deadline, turn_by_turn


@dataclass(frozen=True)
class Program:
    command: Sequence[str]
    stdin: bytes = b""

    @property
    def name(self) -> str:
        return shlex.join(self.command)

    @property
    def bare_name(self) -> str:
        return f"{shlex.quote(os.path.basename(self.command[0]))}{' ...' * (len(self.command) > 1)}"  # noqa: PTH119

    @property
    def task(self) -> str:
        """Paths and inline scripts are left out, since their digits are no part of what was asked."""
        arguments = (word for word in self.command[1:] if os.sep not in word and "\n" not in word)
        return " ".join([*arguments, self.stdin.decode(errors="replace")])

    @property
    def _has_placeholder(self) -> bool:
        return any("{input}" in word for word in self.command)

    def execute(self, stage: Stage) -> Finish:
        if not stage.is_conversation or self._has_placeholder:
            return turn_by_turn(stage, lambda text, seconds: self._answer(stage, text, seconds))
        from chaostrace.runner.sandbox.dialogue import Dialogue

        with closing(Dialogue(stage)) as dialogue:
            finish, output = self._run(stage, None, dialogue.stdin, stage.deadline_seconds, dialogue.tend)
            answers = dialogue.answers(output, has_failed=finish.failure is not None)
            return replace(finish, by_turn=answers, left_input=not dialogue.has_read_all)

    def _answer(self, stage: Stage, text: str | None, seconds: float) -> Finish:
        given = self.stdin if text is None else text.encode(errors="replace")
        if not text or self._has_placeholder:
            return self._run(stage, text, given, seconds)[0]
        with _holding(given) as stdin:
            finish = self._run(stage, text, stdin, seconds)[0]
            return replace(finish, left_input=stdin.read() == given)

    def _run(
        self,
        stage: Stage,
        text: str | None,
        stdin: bytes | IO[bytes],
        seconds: float,
        tend: Callable[[int, int], None] | None = None,
    ) -> tuple[Finish, bytes]:
        # The input is put in last, so that nothing in it is taken for a placeholder.
        fillings = {"{traceparent}": stage.traceparent, "{conversation}": stage.conversation, "{input}": text}
        command = list(self.command)
        for placeholder, filling in fillings.items():
            command = command if filling is None else [word.replace(placeholder, filling) for word in command]
        unbuffered = {"PYTHONUNBUFFERED": "1"} if tend else {}
        ended = execute(
            command,
            stdin,
            {**os.environ, **unbuffered, **stage.upstream_variables, **stage.process_variables},
            seconds,
            around=lambda pid: announced(stage.address, None, pid),
            stopping=stage.stopping,
            tend=tend,
        )
        failure, timed_out = None, False
        if ended.overflowed:
            failure = f"printed more than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB"
        elif ended.code is None:
            failure, timed_out = past_deadline(stage), True
        elif ended.code:
            failure = f"exited with code {ended.code}" if ended.code > 0 else f"was killed by signal {-ended.code}"
        output = ended.output.decode(errors="replace")
        return Finish(output, ended.seconds, failure, ended.errors, timed_out, ended.code), ended.output


@contextmanager
def _holding(data: bytes) -> Iterator[IO[bytes]]:
    """A pipe if they fit in one, since a file would not show that it had been read by the name `/dev/stdin`."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as pipe, tempfile.TemporaryFile(buffering=0) as file:
        with os.fdopen(writing, "wb", buffering=0) as far_end:
            if fits := sys.platform != "win32":
                os.set_blocking(writing, False)
                fits = far_end.write(data) == len(data)
        if not fits:
            file.write(data)
            file.seek(0)
        yield pipe if fits else file
