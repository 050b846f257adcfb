"""A scribe in a process of its own, where its work does not hold up the server's event loop.

`multiprocessing` would add a third process to track resources, and import the caller's main module again.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

from chaostrace.chaos.censor import Censor
from chaostrace.common.stopping import STOP_SIGNALS, collect_garbage_seldom
from chaostrace.runner.standing.scribe import Batch, Receipt, Scribe

_PIPE_BYTES = 2**20
_BROKEN = (OSError, EOFError, pickle.UnpicklingError)


class ScribeProcess:
    """It starts with the first batch, starts again if it is killed, and ends when its input is closed."""

    def __init__(self, censor: Censor, directory: Path) -> None:
        self._censor, self._directory = censor, directory
        self._process: subprocess.Popen[bytes] | None = None

    def write(self, batch: Batch) -> Receipt:
        with suppress(*_BROKEN):
            return self._exchange(batch)
        self.close()
        try:
            return self._exchange(batch)
        except _BROKEN as error:
            self.close()
            return Receipt(failure=f"the process that stores the calls has failed twice: {error}")

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.communicate()

    def _exchange(self, batch: Batch) -> Receipt:
        is_new = self._process is None
        process = self._process = self._process or _started()
        assert process.stdin is not None
        assert process.stdout is not None
        if is_new:
            _widen(process.stdin)
            _send(process.stdin, (self._censor, self._directory))
        _send(process.stdin, batch)
        receipt: Receipt = pickle.load(process.stdout)
        return receipt


def _started() -> subprocess.Popen[bytes]:
    """In a session of its own, it outlives a kill of the server's process group, and stores what it was sent."""
    # It imports from where this process does, and not from the working directory.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)


def _widen(pipe: IO[bytes]) -> None:
    """Each time that a pipe fills, its writer waits to be scheduled again."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _send(pipe: IO[bytes], value: object) -> None:
    pickle.dump(value, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    for number in STOP_SIGNALS:  # A service manager signals every process at once.
        signal.signal(number, signal.SIG_IGN)
    with suppress(*_BROKEN), os.fdopen(os.dup(sys.stdout.fileno()), "wb") as receipts:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # So that nothing else is printed among the receipts.
        scribe = Scribe(*pickle.load(sys.stdin.buffer))
        collect_garbage_seldom()
        while True:
            _send(receipts, scribe.write(pickle.load(sys.stdin.buffer)))


if __name__ == "__main__":
    _serve()
