"""What lies below HTTP: the network's own proxy, and a connection's reset."""

import asyncio
import socket
import struct
import urllib.request
from contextlib import suppress

from yarl import URL

from chaostrace.errors import ChaostraceError


def network_proxy(url: URL) -> str | None:
    """As httpx chooses one: the scheme's own variable, or else ALL_PROXY, and `http://` if it has no scheme."""
    if url.host in ("127.0.0.1", "localhost", "::1") or urllib.request.proxy_bypass(str(url.host_port_subcomponent)):
        return None
    proxies = urllib.request.getproxies()
    kind = url.scheme if url.scheme in proxies else "all"
    if kind not in proxies:
        return None
    scheme, separator, _ = proxies[kind].partition("://")
    if separator and scheme.lower() not in ("http", "https"):
        raise ChaostraceError(
            f"{kind.upper()}_PROXY names a {scheme} proxy, and only HTTP proxies can be used. "
            f"Name one in {url.scheme.upper()}_PROXY, or add {url.host} to NO_PROXY"
        )
    return proxies[kind] if separator else f"http://{proxies[kind]}"


def reset_on_close(transport: asyncio.BaseTransport | None) -> None:
    """With SO_LINGER at zero, closing the socket sends a TCP reset."""
    if transport and (connection := transport.get_extra_info("socket")):
        with suppress(OSError):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
