"""Finds out how the running scheduler is configured, from what it publishes on its Lease."""

import math
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from gangline.config import Config, convert_strictly
from gangline.dialects.wire import seconds
from gangline.engine.framework.loading import DEFAULT_PLUGINS
from gangline.engine.queries.view import SchedulerView
from gangline.errors import InputError
from gangline.kube.client import Client
from gangline.kube.errors import KubeError
from gangline.model.kinds import LEASE
from gangline.model.leases import CONFIG_ANNOTATION, LEASE_LABEL, USUAL_NAMESPACES
from gangline.text import some_of

_SKEW_SECONDS = 15


class ClusterConfig(NamedTuple):
    config: Config
    caveat: str = ""
    """A sentence on how it may differ from the scheduler's."""


class _Published(NamedTuple):
    namespace: str
    name: str
    renewed: float
    """Minus infinity if it has been given up."""
    text: str


async def read_config(client: Client, names: Collection[str] | None) -> ClusterConfig:
    """That of the scheduler that serves one of `names`, or of the only one. Else the defaults."""
    leases, forbidden = await _list(client, ""), False
    if leases is None:
        lists = [await _list(client, namespace) for namespace in USUAL_NAMESPACES]
        leases, forbidden = [x for each in lists for x in each or ()], None in lists
    if forbidden and not leases:
        return _defaults("its Lease cannot be listed with these credentials")
    return _choose(leases, names, time.time())


def with_published_holds(config: Config, view: SchedulerView, now: float) -> Config:
    """If the configuration is a guess, a hold that a status shows proves that one is due."""
    if config.source != Config().source:
        return config
    waits = [config.holds.after_seconds]
    for each in view.in_order():
        shown = view.groups.shown_on(each.key)
        # A hold for a guarantee begins at once, whatever the configuration is.
        early = each.traits.queue and not each.traits.borrows
        if shown and shown.status.held and shown.status.held.reason == "LongWait" and not early:
            waits.append(max(0, now - each.since - 1))
    return replace(config, holds=replace(config.holds, after_seconds=min(waits)))


async def _list(client: Client, namespace: str) -> list[_Published] | None:
    """None if it fails. Whatever else the command reads will report a server that is down."""
    try:
        found = await client.list_all(
            LEASE.path(namespace), _decode, {"labelSelector": LEASE_LABEL}
        )
    except KubeError:
        return None
    return found[0]


def _decode(raw: msgspec.Raw) -> _Published:
    lease: dict[str, Any] = msgspec.json.decode(raw)
    metadata, spec = lease["metadata"], lease.get("spec", {})
    held = spec.get("holderIdentity") and spec.get("renewTime")
    renewed = seconds(msgspec.convert(spec["renewTime"], datetime)) if held else -math.inf
    text = metadata.get("annotations", {}).get(CONFIG_ANNOTATION, "")
    return _Published(metadata["namespace"], metadata["name"], renewed, text)


def _choose(
    leases: Sequence[_Published], names: Collection[str] | None, now: float
) -> ClusterConfig:
    found = []
    for lease in leases:
        source = f"Lease {lease.namespace}/{lease.name}"
        with suppress(InputError, msgspec.DecodeError, RecursionError):
            config = convert_strictly(msgspec.json.decode(lease.text), Config, source)
            if not names or not set(names).isdisjoint(config.scheduler_names):
                found.append((lease, replace(config, source=source)))
    # A tenant can make a Lease in its own namespace, so one there counts only if it is alone.
    usual = [each for each in found if each[0].namespace in USUAL_NAMESPACES]
    if not (usual or len(found) == 1):
        several = f"{some_of(sorted(config.source for _, config in found))} all claim to have it"
        return _defaults(several if found else "no Lease publishes it")

    def is_held(lease: _Published, config: Config) -> bool:
        return now < lease.renewed + config.leader_election.lease_seconds + _SKEW_SECONDS

    default_name = Config().scheduler_names[0]
    lease, config = max(
        usual or found,
        key=lambda x: (is_held(*x), default_name in x[1].scheduler_names, x[0].renewed),
    )
    caveats = [] if usual else [f"The configuration is that on {config.source}"]
    if not is_held(lease, config):
        caveats = [
            f"Nobody holds {config.source}, so its scheduler may be down and its settings stale"
        ]
    # Other plugins may fetch from anywhere, so only the caller's own file can switch them on.
    if others := [x.name for x in config.plugins if x.enabled and x.name not in DEFAULT_PLUGINS]:
        caveats.append(f"The scheduler also runs {some_of(others)}, which only --config brings in")
    built_in = tuple(each for each in config.plugins if each.name in DEFAULT_PLUGINS)
    return ClusterConfig(replace(config, plugins=built_in), ". ".join(caveats))


def _defaults(why: str) -> ClusterConfig:
    return ClusterConfig(
        Config(),
        f"The scheduler's configuration could not be read, as {why}. "
        "The defaults are assumed; give --config if it has another",
    )
