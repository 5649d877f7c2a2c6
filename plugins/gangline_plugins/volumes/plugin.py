"""The hooks: kube-scheduler's VolumeBinding, VolumeZone, ReadWriteOncePod and NodeVolumeLimits."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from gangline.plugin import (
    Cluster,
    Finding,
    Kind,
    Plugin,
    Pod,
    Refusal,
    Relation,
    Watch,
    Write,
    hook,
    rules,
)
from gangline_plugins._tables import swap
from gangline_plugins.volumes import wire
from gangline_plugins.volumes.catalogue import Catalogue
from gangline_plugins.volumes.choices import Choices
from gangline_plugins.volumes.drivers import RequiredDrivers
from gangline_plugins.volumes.needs import Need, Stage, claims_of, needs_of
from gangline_plugins.volumes.objects import Claim, StorageClass, Volume
from gangline_plugins.volumes.rules import Rules
from gangline_plugins.volumes.supply import Supply
from gangline_plugins.volumes.usage import Usage

# Members that can go nowhere are all alike.
_REFUSED = "refused"


class Volumes(Plugin):
    evaluates = (rules.VOLUME_CLAIMS,)
    prepares_before_evicting = True

    def __init__(self, args: object) -> None:
        super().__init__(args)
        self._catalogue = Catalogue()
        self._usage = Usage(self._catalogue)
        self._supply = Supply(self._catalogue)
        self._choices = Choices(self._catalogue, self._supply.set_reserved)
        self._drivers = RequiredDrivers()
        self._rules = Rules(self._drivers, self._catalogue, self._supply, self._usage)
        self._nodes_token: object = None

    @hook
    def watches(self) -> Iterable[Watch]:
        return wire.WATCHES

    @hook
    def object_changed(self, kind: Kind, key: str, value: Any) -> bool:
        match kind:
            case wire.CLAIM:
                return self._set_claim(key, value and Claim.read(value))
            case wire.VOLUME:
                return self._set_volume(key, value and Volume.read(value))
            case wire.CLASS:
                return self._set_class(key, value and StorageClass.read(value))
            case wire.CSI_NODE:
                return self._usage.set_csi_node(key, value) | self._drivers.set_csi_node(key, value)
            case wire.ATTACHMENT:
                return self._usage.set_attachment(key, value)
            case wire.DRIVER:
                return self._supply.set_driver(key, value) | self._drivers.set_driver(key, value)
        return self._supply.set_capacity(key, value)

    @hook
    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        for pod, row in zip(pods, rows, strict=True):
            for claim in claims_of(pod) if pod.volumes else ():
                self._usage.pod_moved(claim, row, sign)

    @hook
    def classify(self, pods: Sequence[Pod], cluster: Cluster) -> list[Hashable] | None:
        if not any(pod.volumes for pod in pods):
            return None
        self._catch_up(cluster)
        members = [self._needs(pod) for pod in pods]
        self._rules.begin([needs for needs in members if not isinstance(needs, Refusal)])
        return [_REFUSED if isinstance(n, Refusal) else self._rules.key(n) for n in members]

    @hook
    def filter(self, pod: Pod, cluster: Cluster) -> Refusal | Iterator[Finding]:
        self._catch_up(cluster)
        needs = self._needs(pod)
        return needs if isinstance(needs, Refusal) else self._rules.findings(needs)

    @hook
    def relate(self, pods: Sequence[Pod], cluster: Cluster) -> Iterator[Relation]:
        self._catch_up(cluster)
        classes = (self._needs(pod) for pod in pods)
        return self._rules.relations([[] if isinstance(n, Refusal) else n for n in classes])

    @hook
    def reserve(self, pod: Pod, row: int, cluster: Cluster) -> None:
        self._catch_up(cluster)
        needs, node = self._needs(pod), cluster.nodes.get(row)
        assert node and not isinstance(needs, Refusal)
        offers = self._supply.offers([need.claim for need in needs if need.stage is Stage.OPEN])
        found = {offer.claim.key: offer.on(row) for offer in offers}
        for need in needs:
            if need.stage is not Stage.BOUND:
                volume = need.volume or found.get(need.claim.key)
                self._choices.hold(pod.key, need.claim, volume, node.name)

    @hook
    def unreserve(self, pod: Pod) -> None:
        self._choices.release(pod.key)

    @hook
    def prepare(self, pod: Pod) -> Iterator[Write]:
        needs = self._needs(pod)
        if isinstance(needs, Refusal):
            # `awaiting` reports it.
            return
        for need in needs:
            if need.stage is Stage.CHOSEN and (write := self._choices.write(need.claim)):
                yield write

    @hook
    def awaiting(self, pod: Pod) -> str | Refusal | None:
        needs = self._needs(pod)
        if isinstance(needs, Refusal):
            return needs
        for need in needs:
            if need.stage is not Stage.BOUND:
                return f"waiting for {need.claim} to be {'provisioned' if need.node else 'bound'}"
        return None

    def _needs(self, pod: Pod) -> list[Need] | Refusal:
        return needs_of(pod, self._catalogue, self._choices)

    def _catch_up(self, cluster: Cluster) -> None:
        """Work that depends on the nodes is put off until a pod with volumes needs it."""
        nodes = cluster.nodes
        if (token := nodes.cached(Volumes, object)) is not self._nodes_token:
            self._nodes_token = token
            self._supply.nodes_changed(nodes)
            self._usage.nodes_changed()
        self._usage.count_attachments(nodes)

    def _set_claim(self, key: str, claim: Claim | None) -> bool:
        if self._catalogue.set_claim(key, claim) == claim:
            return False
        self._usage.recount_claims([key])
        return True

    def _set_volume(self, name: str, volume: Volume | None) -> bool:
        if (old := self._catalogue.set_volume(name, volume)) == volume:
            return False
        self._supply.volume_changed(old, volume)
        self._usage.volume_changed(name)
        return True

    def _set_class(self, name: str, storage_class: StorageClass | None) -> bool:
        if swap(self._catalogue.classes, name, storage_class) == storage_class:
            return False
        self._usage.recount_claims()
        return True
