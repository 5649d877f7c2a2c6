"""Which claims are in use, and how many more disks each node can attach."""

from collections.abc import Iterable

import numpy as np

from gangline.plugin import Ints, Nodes, Tally
from gangline_plugins._tables import count, refile, swap
from gangline_plugins.volumes import wire
from gangline_plugins.volumes.catalogue import Catalogue
from gangline_plugins.volumes.objects import Disk

UNLIMITED = 2**31

_CountByRow = dict[int, int]


class Usage:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._pods: dict[str, _CountByRow] = {}
        # The disk that each claim in use is counted as.
        self._disks: dict[str, Disk] = {}
        # Claims in use and VolumeAttachments both hold a disk on a node.
        self._holds: dict[Disk, _CountByRow] = {}
        self._attachment_holds: dict[Disk, _CountByRow] = {}
        self._attached: dict[str, Tally] = {}
        # By driver, then by node name.
        self._limits: dict[str, dict[str, int]] = {}
        self._limit_arrays: dict[str, Ints] = {}
        self._attachments: dict[str, wire.AttachmentSpec] = {}
        self._attachments_by_volume: dict[str, set[str]] = {}
        self._counted: dict[str, tuple[Disk, int]] = {}
        # An attachment names its node, and only a cycle can turn that into a row.
        self._uncounted: set[str] = set()

    def in_use(self, claim: str) -> bool:
        return claim in self._pods

    def limited(self, driver: str) -> bool:
        return driver in self._limits

    def held(self, disk: Disk) -> bool:
        return disk in self._holds

    def has_attachment(self, disk: Disk) -> bool:
        return disk in self._attachment_holds

    def rows_using(self, disk: Disk) -> Ints:
        """Where a pod holds it, and not just a VolumeAttachment."""
        holds, attachments = self._holds.get(disk, {}), self._attachment_holds.get(disk, {})
        return np.array([row for row in holds if holds[row] > attachments.get(row, 0)], np.int64)

    def free(self, driver: str, nodes: Nodes) -> Ints:
        if (limits := self._limit_arrays.get(driver)) is None:
            limits = self._limit_arrays[driver] = np.full(nodes.size, UNLIMITED)
            for name, limit in self._limits[driver].items():
                if (row := nodes.row(name)) is not None:
                    limits[row] = limit
        free: Ints = limits - self._attached.get(driver, Tally()).array(nodes.size)
        return free.clip(min=0)

    def pod_moved(self, claim: str, row: int, sign: int) -> None:
        if claim not in self._pods:
            self._pods[claim] = {}
            self.recount_claims([claim])
        if count(self._pods[claim], row, sign) and (disk := self._disks.get(claim)):
            self._hold(disk, row, sign)
        if not self._pods[claim]:
            del self._pods[claim]
            self._disks.pop(claim, None)

    def recount_claims(self, keys: Iterable[str] | None = None) -> None:
        """The disk behind these claims, or behind any, may be another now."""
        for key in self._pods if keys is None else filter(self.in_use, keys):
            claim = self._catalogue.claims.get(key)
            new = self._catalogue.disk_of(claim) if claim else None
            if (old := swap(self._disks, key, new)) != new:
                for row in self._pods[key]:
                    for disk, sign in ((old, -1), (new, 1)):
                        if disk:
                            self._hold(disk, row, sign)

    def volume_changed(self, name: str) -> None:
        self.recount_claims(self._catalogue.claims_by_volume.get(name, ()))
        self._uncounted.update(self._attachments_by_volume.get(name, ()))

    def nodes_changed(self) -> None:
        self._limit_arrays.clear()
        self._uncounted.update(self._attachments)

    def set_csi_node(self, name: str, node: wire.CsiNode | None) -> bool:
        given = {each.name: each.allocatable.count for each in node.spec.drivers} if node else {}
        new = {driver: limit for driver, limit in given.items() if limit is not None}
        old = {driver: limits[name] for driver, limits in self._limits.items() if name in limits}
        if old == new:
            return False
        for driver in old.keys() | new.keys():
            swap(self._limits.setdefault(driver, {}), name, new.get(driver))
            self._limit_arrays.pop(driver, None)
            if not self._limits[driver]:
                del self._limits[driver]
        return True

    def set_attachment(self, name: str, attachment: wire.Attachment | None) -> bool:
        new = attachment.spec if attachment else None
        if (old := swap(self._attachments, name, new)) == new:
            return False
        volumes = (each.source.persistent_volume_name if each else "" for each in (old, new))
        refile(self._attachments_by_volume, name, *volumes)
        self._uncount(name)
        if new:
            self._uncounted.add(name)
        else:
            self._uncounted.discard(name)
        return bool(self._limits)

    def count_attachments(self, nodes: Nodes) -> None:
        while self._uncounted:
            self._uncount(name := self._uncounted.pop())
            spec = self._attachments[name]
            volume = self._catalogue.volumes.get(spec.source.persistent_volume_name)
            if volume and volume.disk and (row := nodes.row(spec.node_name)) is not None:
                self._counted[name] = (volume.disk, row)
                self._hold_by_attachment(volume.disk, row, 1)

    def _uncount(self, attachment: str) -> None:
        if counted := self._counted.pop(attachment, None):
            self._hold_by_attachment(*counted, -1)

    def _hold_by_attachment(self, disk: Disk, row: int, sign: int) -> None:
        self._hold(disk, row, sign)
        count(self._attachment_holds.setdefault(disk, {}), row, sign)
        if not self._attachment_holds[disk]:
            del self._attachment_holds[disk]

    def _hold(self, disk: Disk, row: int, sign: int) -> None:
        if count(self._holds.setdefault(disk, {}), row, sign):
            self._attached.setdefault(disk.driver, Tally()).add(row, sign)
        if not self._holds[disk]:
            del self._holds[disk]
