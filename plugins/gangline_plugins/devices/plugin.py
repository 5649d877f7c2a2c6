"""The hooks: kube-scheduler's DynamicResources, for a whole gang at once."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gangline.plugin import (
    Cluster,
    DeviceCount,
    Finding,
    Floats,
    Ints,
    Kind,
    Nodes,
    Plugin,
    Pod,
    Refusal,
    Relation,
    Watch,
    Write,
    hook,
    rules,
)
from gangline_plugins.devices import wire
from gangline_plugins.devices.attempts import Attempts
from gangline_plugins.devices.catalogue import Catalogue
from gangline_plugins.devices.claims import Claim, Lack, Take
from gangline_plugins.devices.extended import PLAIN, Extended
from gangline_plugins.devices.ledger import Ledger
from gangline_plugins.devices.leftovers import Leftovers
from gangline_plugins.devices.members import Members
from gangline_plugins.devices.overheads import Overheads
from gangline_plugins.devices.rules import Rules
from gangline_plugins.devices.siblings import Siblings
from gangline_plugins.devices.stock import Stock
from gangline_plugins.devices.unbooked import UnbookedPods

# Beyond this, pods whose claims come late are found by the queue's sweep.
_MAX_MISSED = 100_000


class Devices(Plugin):
    # Above packing, as a preference that the pod states itself.
    weight = 4
    evaluates = (rules.RESOURCE_CLAIMS,)

    _rules: Rules

    def __init__(self, args: object) -> None:
        super().__init__(args)
        self._catalogue = Catalogue()
        self._ledger = ledger = Ledger(self._follow_take)
        self._extended = Extended(self._catalogue, ledger)
        self._siblings = Siblings(ledger)
        self._unbooked = UnbookedPods(ledger, self._siblings, self._extended)
        self._leftovers = Leftovers(ledger)
        self._attempts = Attempts(ledger, self._leftovers)
        self._stock: Stock | None = None
        self._overheads: Overheads | None = None
        self._served: object = None
        # The claims that a pod was refused for. Most changes to others concern nobody.
        self._missed: set[str] = set()

    @hook
    def watches(self) -> Iterable[Watch]:
        return wire.WATCHES

    @hook
    def object_changed(self, kind: Kind, key: str, value: Any) -> bool:
        match kind:
            case wire.CLAIM:
                return self._set_claim(key, value and Claim.read(key, value))
            case wire.SLICE:
                changed = self._catalogue.set_slice(key, value)
            case wire.CLASS:
                changed = self._catalogue.set_class(key, value)
            case _:
                changed = self._catalogue.set_rule(key, value)
        if changed:
            self._stock = self._overheads = None
        return changed

    @hook
    def pods_moved(self, pods: Sequence[Pod], rows: Sequence[int], sign: int) -> None:
        for pod, row in zip(pods, rows, strict=True):
            if not (pod.claims or pod.devices.containers):
                continue
            if pod.node:
                self._ledger.bound_pod_moved(pod, sign)
            if sign > 0:
                self._unbooked.came(pod, row)
            else:
                self._unbooked.left(pod)
            if self._overheads:
                self._overheads.dirty.add(pod.key)

    @hook
    def node_resources(self, requested: Collection[str], nodes: Nodes) -> dict[str, Ints] | None:
        if not (classes := self._catalogue.serving([*self._catalogue.named, *requested])):
            return None
        offered = self._stock_for(nodes).offered(classes)
        served = {resource: np.flatnonzero(each).tobytes() for resource, each in offered.items()}
        if served != self._served:
            self._served = served
            self._unbooked.look_again()
        return offered

    @hook
    def classify(self, pods: Sequence[Pod], cluster: Cluster) -> list[Hashable] | None:
        if not (concerned := [pod for pod in pods if self._concerns(pod, cluster.nodes)]):
            return None
        if self._stock and self._stock.overgrown:
            self._stock = self._overheads = None
        stock, ledger = self._catch_up(cluster), self._ledger
        obstacle = partial(self._attempts.obstacle, stock)
        members = Members(concerned, cluster, stock, ledger, self._extended, obstacle)
        self._siblings.begin(members)
        self._rules = Rules(members, ledger, self._unbooked, self._siblings, self._overheads)
        if len(self._missed) > _MAX_MISSED:
            self._missed.clear()
        for pod in concerned:
            if isinstance(uses := members.uses[pod.key], Lack):
                self._missed.add(uses.claim)
            for key in ledger.keys_of(pod) | {use.claim.key for use in members.uses_of(pod)}:
                self._leftovers.suspect(key)
        return [self._rules.key(pod) if pod.key in members.uses else None for pod in pods]

    @hook
    def filter(self, pod: Pod, cluster: Cluster) -> Refusal | Iterator[Finding]:
        self._catch_up(cluster)
        return self._rules.refusal(pod) or self._rules.findings(pod, cluster)

    @hook
    def score(self, pod: Pod, cluster: Cluster) -> Floats | None:
        self._catch_up(cluster)
        return self._rules.scores(pod)

    @hook
    def relate(self, pods: Sequence[Pod], cluster: Cluster) -> Iterator[Relation]:
        self._catch_up(cluster)
        return self._rules.relations(pods)

    @hook
    def reserve(self, pod: Pod, row: int, cluster: Cluster) -> None:
        stock = self._catch_up(cluster)
        uses = self._rules.members.uses_of(pod) + self._extended.on_node(pod, row, cluster.nodes)
        if not self._siblings.book(stock, pod, row, uses):
            raise LookupError(f"the devices for pod {pod.name} are not on the node")

    @hook
    def unreserve(self, pod: Pod) -> None:
        if pod.key in self._ledger.bookings:
            for key in self._siblings.release(pod):
                self._leftovers.suspect(key)
            self._unbooked.lost_booking(pod)

    @hook
    def prepare(self, pod: Pod, now: float, cluster: Cluster) -> Iterator[Write]:
        self._siblings.fix(pod)
        if self._catalogue.costly:
            self._catch_up(cluster)
        return self._attempts.writes(
            pod, self._overheads.records(pod) if self._overheads else [], now
        )

    @hook
    def awaiting(self, pod: Pod, cluster: Cluster) -> str | Refusal | None:
        return self._attempts.awaited(pod, cluster)

    @hook
    def tidy(self, cluster: Cluster, parked: Callable[[Pod], bool]) -> Iterator[list[Write]]:
        return self._leftovers.writes(cluster, parked)

    @hook
    def claim_devices(
        self, claim: str, resources: Collection[str], nodes: Nodes
    ) -> dict[str, float] | None:
        if (known := self._ledger.claims.get(claim)) is None:
            return None
        counts, allocation = self._stock_for(nodes).counts, self._ledger.allocation(claim)
        taken = counts.of_takes(allocation.takes, resources) if allocation else None
        return counts.of_spec(known.spec, resources) if taken is None else taken

    @hook
    def request_devices(
        self, resource: str, resources: Collection[str], nodes: Nodes
    ) -> dict[str, float] | None:
        served = self._catalogue.serving([resource])
        return self._stock_for(nodes).counts.of_request(resource, resources) if served else None

    @hook
    def class_devices(self, name: str, cluster: Cluster) -> Ints | None:
        if name not in self._catalogue.classes:
            return None
        nodes, names = cluster.nodes, (x for x, y in self._catalogue.named.items() if y == name)
        total, _ = self._stock_for(nodes).counts.of_class(name)
        return sum((nodes.allocatable(each) * nodes.advertise(each) for each in names), total)

    @hook
    def device_counts(self, cluster: Cluster) -> Iterator[DeviceCount] | None:
        return self._catch_up(cluster).counts.listed() if self._catalogue.classes else None

    def _concerns(self, pod: Pod, nodes: Nodes) -> bool:
        if pod.claims or pod.devices.extended_claim or self._catalogue.costly:
            return True
        return self._extended.variants(pod, nodes) is not PLAIN

    def _stock_for(self, nodes: Nodes) -> Stock:
        """Work is put off until something needs it."""
        if self._stock is None:
            self._stock = Stock(self._catalogue, self._ledger, nodes)
        self._stock.follow(nodes)
        return self._stock

    def _catch_up(self, cluster: Cluster) -> Stock:
        stock = self._stock_for(cluster.nodes)
        self._ledger.follow_pods(cluster)
        self._unbooked.provide(stock, cluster)
        if self._catalogue.costly:
            self._overheads = self._overheads or Overheads(
                stock, self._ledger, self._unbooked.seated
            )
            self._overheads.follow_pods()
        return stock

    def _follow_take(self, take: Take, sign: int) -> None:
        if self._stock:
            self._stock.inventory.change(take, sign)

    def _set_claim(self, key: str, claim: Claim | None) -> bool:
        matters = self._ledger.set_claim(key, claim) or key in self._missed
        self._missed.discard(key)
        self._leftovers.suspect(key)
        if claim and self._overheads:
            self._overheads.dirty |= {f"{claim.namespace}/{x.name}" for x in claim.consumers}
        return matters
