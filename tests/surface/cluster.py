"""What Gangline reads, writes and serves in a cluster."""

import re
from functools import cache
from pathlib import Path
from unittest.mock import Mock

import yaml

from gangline.config import Config
from gangline.engine.decisions import Reason
from gangline.inspection.snapshot import kinds_to_read
from gangline.live.monitoring.gauges import Gauges
from gangline.live.monitoring.metrics import Metrics
from gangline.testing import node, pod, queue
from tests.driver import Driver
from tests.surface.schemas import inputs

_ROOT = Path(__file__).parents[2]

# No one table in the code has these, so each is looked for in the source.
_REASONS = {
    "Degraded": ("HalfStarted", "BelowMinimum", "NotBelowMinimum"),
    "DisruptionTarget": ("PreemptionByScheduler", "GangHalfStarted", "GangDegraded"),
    "status.held": ("Preemption", "LongWait", "Replacement"),
    "Valid": (
        *("Valid", "Unreadable", "ParentMissing", "ParentCycle", "TooDeep", "NamespaceOnParent"),
        *("GuaranteeOverLimit", "GuaranteeOverParent", "GuaranteeOverCluster", "GuaranteeMissing"),
    ),
}
# Only the dashboard's own page calls these.
_PRIVATE_ROUTES = ("/update", "/explanation")
_FOREIGN_LINKS = ("scheduling.x-k8s.io/pod-group", "scheduling.k8s.io/group-name")


def crds():
    return [yaml.safe_load(x.read_text()) for x in sorted((_ROOT / "config/crds").glob("*.yaml"))]


def custom_resources():
    for spec in (crd["spec"] for crd in crds()):
        names, kind = spec["names"], spec["names"]["kind"]
        yield f"{kind}: {names['plural']}.{spec['group']}, {spec['scope']}"
        yield from (f"{kind}: short name {each}" for each in names["shortNames"])
        for version in (each for each in spec["versions"] if each["served"]):
            yield from inputs(version["schema"]["openAPIV3Schema"], f"{kind} {version['name']} ")


def conditions():
    for condition, reasons in ({"PodGroupScheduled": tuple(Reason)} | _REASONS).items():
        if _in_source(condition) or condition == "status.held":
            yield from (f"{condition}: {each}" for each in reasons if _in_source(each))


def metadata_keys():
    yield from sorted(set(re.findall(r'"(gangline\.dev/(?!v\d)[-\w]+)"', _source())))
    yield from filter(_in_source, _FOREIGN_LINKS)


def kinds():
    return sorted(f"{kind.api_version} {kind.name}" for kind in kinds_to_read(Config()))


def routes():
    for method, path in re.findall(r'\bweb\.(\w+)\("(/[^"]*)"', _source()):
        if path not in _PRIVATE_ROUTES:
            yield f"{method.upper()} {path}"


def metrics():
    recorded = Metrics()
    # A series with labels shows only once it has a value.
    recorded.cycle_ended("Scheduled", 0)
    recorded.plugin_was_slow("any", "filter", 1)
    loop = Mock(started=True, in_sync=True, watch_health=lambda: {"pods": True})
    shared = Driver(node("n"), queue("default", gpus=1, limit=1), pod("p", gpus=1))
    shared.run()
    gauges = Gauges(shared.scheduler, loop)
    for family in (*recorded.registry.collect(), *gauges.collect()):
        if family.name.startswith("gangline_"):
            name = f"{family.name}_total" if family.type == "counter" else family.name
            labels = sorted(family.samples[0].labels.keys() - {"le"})
            yield f"{name}{{{','.join(labels)}}} {family.type}"


def _in_source(text):
    return f'"{text}"' in _source()


@cache
def _source():
    packages = ("controller/gangline", "plugins/gangline_plugins")
    return "".join(x.read_text() for each in packages for x in sorted((_ROOT / each).rglob("*.py")))
