"""The claims, volumes and classes that exist, and how they point at each other."""

from collections.abc import Collection
from typing import TypeVar

from gangline_plugins.volumes.objects import Claim, Disk, StorageClass, Volume

T = TypeVar("T")


def swap(table: dict[str, T], key: str, value: T | None) -> T | None:
    """Store the value, or remove the key if it is None. Returns what was there."""
    old = table.pop(key, None)
    if value is not None:
        table[key] = value
    return old


class Referrers:
    """For each name, the keys of the objects that refer to it."""

    def __init__(self) -> None:
        self._keys: dict[str, set[str]] = {}

    def __getitem__(self, name: str) -> Collection[str]:
        return self._keys.get(name, ())

    def move(self, key: str, old: str | None, new: str | None) -> None:
        if old:
            self._keys[old].remove(key)
            if not self._keys[old]:
                del self._keys[old]
        if new:
            self._keys.setdefault(new, set()).add(key)


class Catalogue:
    def __init__(self) -> None:
        self.claims: dict[str, Claim] = {}
        self.volumes: dict[str, Volume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.claims_by_volume = Referrers()
        self._volumes_by_claim = Referrers()

    def set_claim(self, key: str, claim: Claim | None) -> Claim | None:
        old = swap(self.claims, key, claim)
        self.claims_by_volume.move(key, old.volume if old else "", claim.volume if claim else "")
        return old

    def set_volume(self, name: str, volume: Volume | None) -> Volume | None:
        old = swap(self.volumes, name, volume)
        self._volumes_by_claim.move(name, old.claim if old else "", volume.claim if volume else "")
        return old

    def class_of(self, claim: Claim) -> StorageClass | None:
        return self.classes.get(claim.request.traits.storage_class)

    def set_aside_for(self, claim: Claim) -> Volume | None:
        named = (self.volumes[name] for name in sorted(self._volumes_by_claim[claim.key]))
        return next((volume for volume in named if volume.set_aside_for(claim)), None)

    def disk_of(self, claim: Claim) -> Disk | None:
        """Until it has a volume, a claim counts as one disk of its class's driver."""
        if volume := self.volumes.get(claim.volume):
            return volume.disk
        storage_class = self.class_of(claim)
        if storage_class and storage_class.driver:
            return Disk(storage_class.driver, f"claim {claim.key}")
        return None
