"""Waves of pods that are created, bound and deleted. No name or selector is ever used twice."""

from dataclasses import dataclass, field

from gangline.model.kinds import NODE, POD, POD_GROUP
from gangline.testing import gang, node, pod

WAVE_PODS = 250
NODES = 200

_WAITS = "example.com/waits"
# A gang that is slow to arrive costs a status and an Event per pod, so these are small.
_GANG_SIZES = (16, 16, 12, 12, 8, 8, 4, 2)
_REPELLING_SIZES = (8, 8)
_WAITING_SIZE = 4
_WAITING_LONE_PODS = 2
_BIND_SECONDS = 300


@dataclass
class Wave:
    serial: int
    namespace: str
    manifests: list = field(default_factory=list)

    def __post_init__(self):
        for size in _GANG_SIZES:
            self._add_gang(size, gpus=1, memory=f"{1000 + len(self.manifests) + self.serial}Mi")
        for size in _REPELLING_SIZES:
            job = {"job": self._next_name()}
            term = {"labelSelector": {"matchLabels": job}, "topologyKey": "kubernetes.io/hostname"}
            apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
            self._add_gang(size, labels=job, affinity=apart)
        self._add_gang(_WAITING_SIZE, gpus=9, labels={_WAITS: "true"})
        for _ in range(_WAITING_LONE_PODS):
            self._add_pod(labels={_WAITS: "true"}, nodeSelector={"pool": self._next_name()})
        for _ in range(WAVE_PODS - sum(each["kind"] == "Pod" for each in self.manifests)):
            self._add_pod()

    def run(self, api, scheduler):
        api.create(soak_node(NODES + self.serial))
        api.bulk_create(self.manifests, in_flight=4)
        scheduler.wait_for(lambda: not self._unbound(api), "a wave to be bound", _BIND_SECONDS)
        api.delete(NODE, f"node-{self.serial}")
        for kind in (POD, POD_GROUP):
            api.transport.request("DELETE", kind.path(self.namespace), {"gracePeriodSeconds": 0})

    def _unbound(self, api):
        return api.list(POD, self.namespace, labels=f"!{_WAITS}", fields="spec.nodeName=")

    def _next_name(self):
        return f"wave{self.serial}-{len(self.manifests)}"

    def _add_gang(self, size, **fields):
        self.manifests += gang(self._next_name(), size, namespace=self.namespace, **fields)

    def _add_pod(self, **fields):
        self.manifests.append(pod(self._next_name(), namespace=self.namespace, **fields))


def soak_node(serial):
    return node(f"node-{serial}", labels={"example.com/serial": str(serial)})
