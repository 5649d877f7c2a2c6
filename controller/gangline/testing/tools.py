"""Finding the programs and ports that the test bed runs on."""

import os
import random
import shutil
import socket
import sysconfig
from collections import deque

LOOPBACK = "127.0.0.1"
SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")

# Below the ephemeral range, so that no outgoing connection takes a restarting server's port.
_PORTS = range(10_000, 32_000)
# A port looks free until its server has started.
_handed_out: deque[int] = deque(maxlen=256)


class MissingToolError(Exception):
    """A program that the test bed needs is not installed."""


def find_tool(name: str) -> str:
    if path := _which(name):
        return path
    raise MissingToolError(f"{name} is neither in the folder $GANGLINE_TOOLS nor on the PATH.")


def missing_tools() -> list[str]:
    """The server programs that cannot be found."""
    return [name for name in SERVERS if not _which(name)]


def gangline_command() -> str:
    """The `gangline` that belongs to this interpreter, and so sees the same plugins."""
    return shutil.which("gangline", path=sysconfig.get_path("scripts")) or find_tool("gangline")


def free_port() -> int:
    while True:
        # Not the global generator: parallel tests may have seeded theirs alike.
        port = random.SystemRandom().choice(_PORTS)
        if port in _handed_out:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        _handed_out.append(port)
        return port


def _which(name: str) -> str | None:
    folder = os.environ.get("GANGLINE_TOOLS")
    return (shutil.which(name, path=folder) if folder else None) or shutil.which(name)
