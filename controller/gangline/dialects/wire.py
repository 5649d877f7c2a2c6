"""What every wire format shares: metadata, and decoding that survives a bad object."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from gangline.documents.depth import at_any_depth
from gangline.model.groups import Group
from gangline.model.kinds import Kind
from gangline.text import printable

W = TypeVar("W")

# kubectl copies the whole manifest into this annotation.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Wire(Struct, rename="camel", gc=False):
    """Base of the wire types. Each lists only the fields that scheduling reads."""


class OwnerReference(Wire):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Identity(Wire):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Metadata(Identity):
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.annotations.pop(LAST_APPLIED, None)

    @property
    def created(self) -> float:
        return seconds(self.creation_timestamp)


class Identified(Wire):
    metadata: Identity = msgspec.field(default_factory=Identity)


class Record(NamedTuple):
    """One object, read."""

    key: str
    value: object
    """The model. For a bad object it is a cautious stand-in, or None."""
    problem: str = ""


class Reader(Generic[W]):
    """Reads the JSON of one kind into the model, and never raises."""

    def __init__(
        self,
        kind: Kind,
        wire_type: type[W],
        to_model: Callable[[W], object] = lambda wire: wire,
        stand_in: Callable[[Identity, dict[str, Any], str], object] = lambda *_: None,
    ) -> None:
        self.kind = kind
        self._decoder = msgspec.json.Decoder(wire_type)
        self._to_model = to_model
        self._stand_in = stand_in

    def read(self, raw: bytes | msgspec.Raw) -> Record:
        return at_any_depth(self._read, raw)

    def _read(self, raw: bytes | msgspec.Raw) -> Record:
        try:
            wire = self._decode(raw)
            return Record(self._identity(wire, raw).key, self._to_model(wire))
        except ValueError as error:
            problem = printable(_field_first(str(error)))
        body = without_nulls(msgspec.json.decode(raw))
        metadata = body.get("metadata", {})
        fields = ("name", "namespace", "uid", "resourceVersion")
        identity = Identity(*(str(metadata.get(field, "")) for field in fields))
        return Record(identity.key, self._stand_in(identity, body, problem), problem)

    def _decode(self, raw: bytes | msgspec.Raw) -> W:
        try:
            return self._decoder.decode(raw)
        except msgspec.ValidationError:
            # To Kubernetes a null field is an absent one. Nulls are rare, so they take a slow path.
            return self._decoder.decode(
                msgspec.json.encode(without_nulls(msgspec.json.decode(raw)))
            )

    @staticmethod
    def _identity(wire: object, raw: bytes | msgspec.Raw) -> Identity:
        metadata = getattr(wire, "metadata", None)
        if isinstance(metadata, Identity):
            return metadata
        return msgspec.json.decode(raw, type=Identified).metadata


def owned_by(group: Group) -> list[dict[str, Any]]:
    """The `ownerReferences` of an object that is deleted with the one that defines the group."""
    kind, name = group.kind, group.key.name.partition("/")[0]
    owner = OwnerReference(kind.api_version, kind.name, name, group.uid, controller=True)
    return [msgspec.to_builtins(owner)]


def seconds(time: datetime | None) -> float:
    if time is None:
        return math.inf
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def timestamp(epoch_seconds: float) -> str:
    return _whole_timestamp(math.floor(epoch_seconds))


@lru_cache(maxsize=8)
def _whole_timestamp(epoch_seconds: int) -> str:
    return datetime.fromtimestamp(epoch_seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def without_nulls(value: Any) -> Any:
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    if not isinstance(value, dict):
        return value
    cleaned = {key: without_nulls(item) for key, item in value.items() if item is not None}
    for name in ("labels", "annotations", "nodeSelector", "matchLabels"):
        # In a map of strings, a null is the empty string.
        if isinstance(strings := value.get(name), dict):
            cleaned[name] = {key: "" if item is None else item for key, item in strings.items()}
    return cleaned


def _field_first(message: str) -> str:
    cause, found, field = message.rpartition(" - at `$.")
    return f"{field.rstrip('`')}: {cause[0].lower()}{cause[1:]}" if found else message
