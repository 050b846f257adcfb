"""Usage: with_server.py SERVER.py COMMAND...

Keeps a server up for as long as a command runs. Both find its port, a free one, in PORT. It stands in for your real
services, which are up already, so there is no need to copy it.
"""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()


if len(sys.argv) < 3:
    sys.exit(__doc__)
script, *command = sys.argv[1:]
port = free_port()
os.environ["PORT"] = str(port)
for stop in (signal.SIGINT, signal.SIGTERM):
    signal.signal(stop, lambda number, _: sys.exit(128 + number))  # Unwinds, so that both processes are stopped.

with running([sys.executable, script]) as server:
    while not is_listening(port):
        if server.poll() is not None:
            sys.exit(f"{script} exited before it listened on port {port}")
        time.sleep(0.05)
    with running(command) as process:
        sys.exit(process.wait())
