"""Runs the real engine on manifests, for tests that need no API server."""

from collections.abc import Iterable, Mapping
from typing import Any

from gangline.config import Config, convert_strictly
from gangline.documents import Document
from gangline.plugin import Plugin
from gangline.simulation import simulator
from gangline.simulation.simulator import Outcome, Simulator
from gangline.testing.builders import Manifest


def simulate(
    manifests: Iterable[Manifest],
    *,
    config: Mapping[str, Any] | None = None,
    plugins: Mapping[str, type[Plugin]] | None = None,
    polled: Mapping[str, object] | None = None,
    now: float | None = None,
) -> Outcome:
    """As `gangline simulate`. `config` has the file's keys; `plugins` need not be installed.

    `polled` gives data by plugin name, in place of what that plugin's poller would fetch.
    """
    settings = convert_strictly(dict(config or {}), Config, "config")
    documents = [Document(f"manifest {number}", body) for number, body in enumerate(manifests, 1)]
    engine = Simulator(settings, extra_plugins=plugins, polled=polled)
    return simulator.simulate(engine, documents, now)
