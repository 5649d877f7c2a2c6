"""Chooses the proxy for the API server from the environment, by kubectl's rules."""

from collections.abc import Mapping
from ipaddress import ip_address, ip_network

from yarl import URL


def proxy_for(server: URL, environment: Mapping[str, str]) -> str | None:
    def setting(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    proxy = setting(f"{server.scheme}_proxy")
    # Go never sends loopback traffic to a proxy.
    exemptions = ["localhost", "127.0.0.0/8", "::1", *setting("no_proxy").lower().split(",")]
    if not proxy or any(_exempts(entry.strip(), server) for entry in exemptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(entry: str, server: URL) -> bool:
    """Match one NO_PROXY entry. The standard library's matcher knows no CIDR ranges."""
    host = server.host or ""
    if entry == "*":
        return True
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        name = entry.removesuffix(f":{server.port}").strip("[]").removeprefix("*")
    return bool(name) and (host == name or host.endswith("." + name.removeprefix(".")))
