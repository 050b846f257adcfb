"""Usage: stack_up.py COMMAND... Keeps a proxy and the three servers up, as Docker Compose would, until COMMAND ends."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

DEFAULTS = {"PROXY_PORT": "8642", "DESK_PORT": "9200", "ORDERS_PORT": "9201", "RETURNS_PORT": "9202"}
proxy, desk, orders, returns = (os.environ.get(name, default) for name, default in DEFAULTS.items())
pointed = {"ORDERS_URL": f"http://127.0.0.1:{proxy}/orders", "RETURNS_URL": f"http://127.0.0.1:{proxy}/returns"}
servers = {
    proxy: ["chaostrace", "proxy", "proxy.yaml", "--port", proxy, "--no-capture"],
    desk: [sys.executable, "service.py"],
    orders: [sys.executable, "agents.py", "orders", orders],
    returns: [sys.executable, "agents.py", "returns", returns],
}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(port))) == 0


with ExitStack() as exits:
    started = {}
    for port, command in servers.items():
        started[port] = exits.enter_context(subprocess.Popen(command, env=os.environ | pointed))
        exits.callback(started[port].terminate)
    for port, process in started.items():
        while not is_listening(port):
            if process.poll() is not None:
                sys.exit(f"the server for port {port} exited")
            time.sleep(0.05)
    sys.exit(subprocess.call(sys.argv[1:]))
