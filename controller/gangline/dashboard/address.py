"""Where the page is served, and by which names it may be asked for. There is no login."""

from collections.abc import Iterable
from ipaddress import ip_address
from typing import NamedTuple, Self

from yarl import URL

from gangline.errors import InputError


class Address(NamedTuple):
    host: str
    port: int
    allowed: tuple[str, ...]
    """The names that it answers to, besides those of loopback."""

    @classmethod
    def checked(cls, host: str, port: int, allowed: Iterable[str]) -> Self:
        names = []
        for given in allowed:
            if not (name := _host_in(given) or _host_in(f"[{given}]")) or "*" in name:
                raise InputError(
                    f"--allow-host: {given!r} is not a host name or address, "
                    "such as gpus.example.com"
                )
            names.append(name)
        if not (names or _is_loopback(host.lower())):
            raise InputError(
                f"--listen: {host or 'every address'} is beyond loopback, where anyone could see "
                "what your credentials may read. Listen on 127.0.0.1, or add --allow-host NAME "
                "with the name that people will open the page by."
            )
        return cls(host, port, tuple(names))

    def accepts(self, host_header: str) -> bool:
        """A site can point its own name at loopback, but its requests still carry that name.

        Any port will do, since a tunnel changes it.
        """
        name = _host_in(host_header)
        return _is_loopback(name) or name in self.allowed

    def url(self, port: int, namespace: str) -> URL:
        host = self.host if _is_loopback(self.host.lower()) else self.allowed[0]
        query = {"namespace": namespace} if namespace else {}
        return URL.build(scheme="http", host=host, port=port, path="/", query=query)


def _host_in(authority: str) -> str:
    """The empty string unless it is HOST or HOST:PORT."""
    if any(char in "/?#@\\" or char.isspace() for char in authority):
        return ""
    try:
        name = (URL(f"http://{authority}").raw_host or "").removesuffix(".")
        # Parsing is lenient, and building is strict.
        return URL.build(scheme="http", host=name).raw_host or ""
    except ValueError:
        return ""


def _is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"
