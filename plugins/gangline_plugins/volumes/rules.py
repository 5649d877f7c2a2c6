"""Turns what pods need of their claims into findings and relations."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from gangline.plugin import Bools, Demand, Finding, Mask, Near, Refusal, Relation
from gangline_plugins._caps import caps
from gangline_plugins.volumes.catalogue import Catalogue
from gangline_plugins.volumes.drivers import RequiredDrivers
from gangline_plugins.volumes.needs import Need, Stage
from gangline_plugins.volumes.objects import Claim, Disk, Request
from gangline_plugins.volumes.reach import EVERYWHERE
from gangline_plugins.volumes.supply import Supply
from gangline_plugins.volumes.usage import UNLIMITED, Usage

# Each costs a pass per member, and the smallest requests bound the most others.
_MAX_COMMON_REQUESTS = 8


class Rules:
    def __init__(
        self, drivers: RequiredDrivers, catalogue: Catalogue, supply: Supply, usage: Usage
    ) -> None:
        self._drivers = drivers
        self._catalogue = catalogue
        self._supply = supply
        self._usage = usage
        # These describe the members of the present cycle.
        self._shared: set[str | Disk] = set()
        self._requests: list[Request] = []

    def begin(self, members: Sequence[Sequence[Need]]) -> None:
        needs = [need for member in members for need in member]
        uses: Counter[str | Disk] = Counter(need.claim.key for need in needs)
        uses.update(need.disk for need in needs if need.disk)
        self._shared = {each for each, count in uses.items() if count > 1}
        requests = dict.fromkeys(self._own_requests(needs))
        self._requests = sorted(requests, key=lambda each: each.size)[:_MAX_COMMON_REQUESTS]

    def key(self, needs: Sequence[Need]) -> Hashable | None:
        """None if the claims hold the pod to nothing, so that it can be placed by counting."""
        return tuple(self._key(need) for need in needs if self._constrains(need)) or None

    def findings(self, needs: Sequence[Need]) -> Iterator[Finding]:
        for claim in (need.claim for need in needs):
            if claim.one_pod_only and self._usage.in_use(claim.key):
                reason = f"{claim} is ReadWriteOncePod, and another pod uses it"
                yield Refusal(reason, evicting_helps=True)
                return
        # Another member that settles a shared claim may find it a volume that this pod could not.
        settled = not any(self._undecided(need) and self._is_shared(need) for need in needs)
        for need in needs:
            if need.stage is not Stage.OPEN:
                reason = f"cannot reach the volume of {need.claim}"
                yield Mask(self._reaching(need), reason, settled=settled or not need.node)
        for offer in self._supply.offers([n.claim for n in needs if n.stage is Stage.OPEN]):
            allowed = offer.exists | self._supply.provisionable(offer.claim.request)
            yield Mask(allowed, self._shortage(offer.claim), settled=settled)
        for driver in sorted(
            {x.disk.driver for x in needs if x.disk and x.disk.driver in self._drivers}
        ):
            installed = self._drivers.installed(driver, self._supply.locator.nodes)
            yield Mask(installed, f"lack the CSI driver {driver}", settled=True)
        yield from self._volume_demands(self._own_requests(needs))
        yield from self._attach_limits(needs)

    def relations(self, classes: Sequence[Sequence[Need]]) -> Iterator[Relation]:
        size = self._supply.locator.nodes.size
        sharing: dict[str, tuple[Need, list[int]]] = {}
        for index, needs in enumerate(classes):
            for need in needs:
                if need.claim.key in self._shared:
                    sharing.setdefault(need.claim.key, (need, []))[1].append(index)
        for need, users in sharing.values():
            if need.claim.one_pod_only:
                uses = np.bincount(users, minlength=len(classes)).clip(max=1).tolist()
                yield from caps(np.zeros(size, np.int64), np.ones(1, np.int64), uses)
            elif need.stage is Stage.OPEN and self._ends_on_one_node(need.claim):
                yield Near(np.arange(size), users, users, np.zeros(size, bool), may_lead=True)
        own = [self._own_requests(needs) for needs in classes]
        for request in self._requests:
            if not (pool := self._supply.pool(request)).all_local(request):
                domains, volumes = pool.domains(request)
                domains[self._supply.provisionable(request)] = -1
                taken = [sum(each.implies(request) for each in requests) for requests in own]
                yield from caps(domains, volumes, taken)

    def _constrains(self, need: Need) -> bool:
        anywhere = need.stage is Stage.BOUND and need.volume and need.volume.reach == EVERYWHERE
        return not anywhere or need.claim.one_pod_only or bool(self._limited_driver(need))

    def _key(self, need: Need) -> Hashable:
        held = self._limited_driver(need) and need.disk and self._usage.held(need.disk)
        if held or self._is_shared(need) or self._usage.in_use(need.claim.key):
            return need.claim.key
        where = need.volume.reach if need.volume else (need.claim.request, need.node)
        return need.stage, where, self._limited_driver(need)

    def _is_shared(self, need: Need) -> bool:
        return need.claim.key in self._shared or need.disk in self._shared

    @staticmethod
    def _undecided(need: Need) -> bool:
        return need.stage in (Stage.OPEN, Stage.DIRECTED) and not need.volume

    def _limited_driver(self, need: Need) -> str:
        """Its driver, if that has attach limits or must be on the node."""
        driver = need.disk.driver if need.disk else ""
        return driver if self._usage.limited(driver) or driver in self._drivers else ""

    def _own_requests(self, needs: Sequence[Need]) -> list[Request]:
        return [n.claim.request for n in needs if n.stage is Stage.OPEN and not self._is_shared(n)]

    def _reaching(self, need: Need) -> Bools:
        locator = self._supply.locator
        if need.volume:
            return locator.mask(need.volume.reach)
        if need.stage is Stage.DIRECTED:
            return locator.only(need.node) & self._supply.provisionable(need.claim.request)
        # Held to one node, a gang that shares a new volume might never fit, and so never get it.
        # The plan is checked against the real volume before any bind.
        if need.claim.spans_nodes and (storage_class := self._catalogue.class_of(need.claim)):
            return locator.mask(storage_class.reach)
        return locator.only(need.node)

    def _shortage(self, claim: Claim) -> str:
        storage_class = self._catalogue.class_of(claim)
        if storage_class and storage_class.provisioner:
            return f"cannot have a volume provisioned for {claim}"
        return f"have no free volume for {claim}"

    def _volume_demands(self, own: list[Request]) -> Iterator[Demand]:
        """Without provisioning, a claim uses up a volume of each request that it implies."""
        for request in dict.fromkeys([*own, *self._requests]):
            if need := sum(each.implies(request) for each in own):
                provisionable = self._supply.provisionable(request)
                if not provisionable.all():
                    existing = self._supply.pool(request).count(request)
                    free = np.where(provisionable, UNLIMITED, existing)
                    yield Demand(request, need, free, "have too few free volumes")

    def _attach_limits(self, needs: Sequence[Need]) -> Iterator[Finding]:
        usage, nodes = self._usage, self._supply.locator.nodes
        by_driver: dict[str, set[Disk]] = {}
        for need in needs:
            if need.disk and usage.limited(need.disk.driver):
                by_driver.setdefault(need.disk.driver, set()).add(need.disk)
        for driver, disks in by_driver.items():
            free, reason = usage.free(driver, nodes), f"cannot attach more volumes of {driver}"
            # A disk that may be on the node already costs nothing there, so it is no demand.
            common = [disk for disk in disks if disk in self._shared or usage.held(disk)]
            if len(common) < len(disks):
                yield Demand(("attachments", driver), len(disks) - len(common), free, reason)
            if common:
                new = np.full(nodes.size, len(disks))
                for disk in common:
                    new[usage.rows_using(disk)] -= 1
                # As upstream, an attached disk needs a free slot until some pod there uses it.
                settled = not any(usage.has_attachment(d) and d in self._shared for d in common)
                yield Mask(new <= free, reason, evicting_helps=True, settled=settled)

    def _ends_on_one_node(self, claim: Claim) -> bool:
        if claim.spans_nodes and self._supply.provisionable(claim.request).any():
            return False
        return self._supply.pool(claim.request).all_local(claim.request)
