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
    now: float | None = None,
) -> Outcome:
    """As `gangline simulate`. `config` has the file's keys; `plugins` need not be installed."""
    settings = convert_strictly(dict(config or {}), Config, "config")
    documents = [Document(f"manifest {number}", body) for number, body in enumerate(manifests, 1)]
    return simulator.simulate(Simulator(settings, extra_plugins=plugins), documents, now)
