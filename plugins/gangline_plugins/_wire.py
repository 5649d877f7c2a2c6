"""What the API objects that plugins watch have in common."""

from msgspec import Struct


class Wire(Struct, frozen=True, rename="camel", gc=False, omit_defaults=True):
    """Base of the wire types. Each lists only the fields that are read."""


class _Owner(Wire, frozen=True):
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Wire, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[_Owner, ...] = ()

    @property
    def deleting(self) -> bool:
        return self.deletion_timestamp is not None

    @property
    def controller_uid(self) -> str | None:
        return next((each.uid for each in self.owner_references if each.controller), None)
