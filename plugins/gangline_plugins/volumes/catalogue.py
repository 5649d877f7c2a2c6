"""The claims, volumes and classes that exist, and how they point at each other."""

from gangline_plugins._tables import refile, swap
from gangline_plugins.volumes.objects import Claim, Disk, StorageClass, Volume


class Catalogue:
    def __init__(self) -> None:
        self.claims: dict[str, Claim] = {}
        self.volumes: dict[str, Volume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.claims_by_volume: dict[str, set[str]] = {}
        self._volumes_by_claim: dict[str, set[str]] = {}

    def set_claim(self, key: str, claim: Claim | None) -> Claim | None:
        old = swap(self.claims, key, claim)
        refile(self.claims_by_volume, key, old.volume if old else "", claim.volume if claim else "")
        return old

    def set_volume(self, name: str, volume: Volume | None) -> Volume | None:
        old = swap(self.volumes, name, volume)
        claims = (each.claim if each else "" for each in (old, volume))
        refile(self._volumes_by_claim, name, *claims)
        return old

    def class_of(self, claim: Claim) -> StorageClass | None:
        return self.classes.get(claim.request.traits.storage_class)

    def set_aside_for(self, claim: Claim) -> Volume | None:
        named = (self.volumes[name] for name in sorted(self._volumes_by_claim.get(claim.key, ())))
        return next((volume for volume in named if volume.set_aside_for(claim)), None)

    def disk_of(self, claim: Claim) -> Disk | None:
        """Until it has a volume, a claim counts as one disk of its class's driver."""
        if volume := self.volumes.get(claim.volume):
            return volume.disk
        storage_class = self.class_of(claim)
        if storage_class and storage_class.driver:
            return Disk(storage_class.driver, f"claim {claim.key}")
        return None
