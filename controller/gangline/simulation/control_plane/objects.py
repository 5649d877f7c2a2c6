"""The objects of a simulation by identity, named and de-duplicated as the API server would."""

import hashlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

from gangline.documents import Document
from gangline.documents.fields import Fields, kind_of, loosely

GroupKind = tuple[str, str]

POD = ("", "Pod")
NODE = ("", "Node")
JOB = ("batch", "Job")
CRON_JOB = ("batch", "CronJob")
DEPLOYMENT = ("apps", "Deployment")
REPLICA_SET = ("apps", "ReplicaSet")
JOB_SET = ("jobset.x-k8s.io", "JobSet")
STATEFUL_SET = ("apps", "StatefulSet")
LEADER_WORKER_SET = ("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
WORKLOAD = ("gangline.dev", "Workload")
POD_GROUP = ("gangline.dev", "PodGroup")
LIMIT_RANGE = ("", "LimitRange")
VOLUME_CLAIM = ("", "PersistentVolumeClaim")
PRIORITY_CLASS = ("scheduling.k8s.io", "PriorityClass")
RUNTIME_CLASS = ("node.k8s.io", "RuntimeClass")
STORAGE_CLASS = ("storage.k8s.io", "StorageClass")
RESOURCE_CLAIM = ("resource.k8s.io", "ResourceClaim")
RESOURCE_CLAIM_TEMPLATE = ("resource.k8s.io", "ResourceClaimTemplate")

_CLUSTER_SCOPED = {
    NODE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    STORAGE_CLASS,
    ("", "Namespace"),
    ("", "PersistentVolume"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("gangline.dev", "Queue"),
    ("rbac.authorization.k8s.io", "ClusterRole"),
    ("rbac.authorization.k8s.io", "ClusterRoleBinding"),
    ("resource.k8s.io", "DeviceClass"),
    ("resource.k8s.io", "DeviceTaintRule"),
    ("resource.k8s.io", "ResourceSlice"),
    ("scheduling.volcano.sh", "Queue"),
    ("storage.k8s.io", "CSIDriver"),
    ("storage.k8s.io", "CSINode"),
    ("storage.k8s.io", "VolumeAttachment"),
    ("storage.k8s.io", "VolumeAttributesClass"),
}
_BY_LOWER_CASE = {kind[1].lower(): kind for kind in (POD, NODE, JOB, LIMIT_RANGE, VOLUME_CLAIM)}
# These settings files have an apiVersion and a kind, but no name, and never reach a server.
_SETTINGS_KINDS = {("", "Config"), ("gangline.dev", "SchedulerConfiguration")}
_SETTINGS_GROUPS = (".config.k8s.io", "kubeadm.k8s.io", "kind.x-k8s.io", "skaffold")
_KEPT_BY_APPLY = ("uid", "creationTimestamp")


class Identity(NamedTuple):
    kind: GroupKind
    namespace: str
    name: str

    @classmethod
    def of(cls, stored: Document) -> "Identity":
        metadata = stored.body["metadata"]
        return cls(kind_of(stored), metadata.get("namespace", ""), metadata["name"])

    def uid(self) -> str:
        """The uid is the same on every run, so that the same input gives the same result."""
        return str(uuid.UUID(bytes=hashlib.sha256(repr(tuple(self)).encode()).digest()[:16]))


class Objects:
    """Every stored document has a name, a uid and, unless it is cluster-scoped, a namespace."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self._objects: dict[Identity, Document] = {}
        self._by_kind: defaultdict[GroupKind, dict[Identity, Document]] = defaultdict(dict)
        self._from_cluster: set[Identity] = set()
        self._names_generated: Counter[Identity] = Counter()
        objects = [document for document in documents if not _is_settings(document)]
        identities = [_stated_identity(document) for document in objects]
        stated = set(identities)
        for document, identity in zip(objects, identities, strict=True):
            self._put(document, identity if identity.name else self._named(document, stated))

    def documents(self) -> list[Document]:
        return list(self._objects.values())

    def of_kind(self, kind: GroupKind) -> Iterable[Document]:
        return self._by_kind[kind].values()

    def get(self, kind: GroupKind, namespace: str, name: str) -> Document | None:
        return self._objects.get(Identity(kind, namespace, name))

    def free_name(self, kind: GroupKind, namespace: str, wanted: str) -> str:
        """The wanted name, with a number after it if it is taken."""
        names = (f"{wanted}-{retry}" if retry else wanted for retry in count())
        return next(name for name in names if self.get(kind, namespace, name) is None)

    def is_from_cluster(self, stored: Document) -> bool:
        """Whether it came with a uid, which shows that a real server has already admitted it."""
        return Identity.of(stored) in self._from_cluster

    def create(
        self, owner: Document, name: str, body: dict[str, Any], *, owned: bool = True
    ) -> Document:
        """Add an object that a controller makes for `owner`, in its namespace and of its age."""
        owner_metadata = owner.body["metadata"]
        reference = {
            "apiVersion": owner.body["apiVersion"],
            "kind": owner.body["kind"],
            "name": owner_metadata["name"],
            "uid": owner_metadata["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
        metadata = body["metadata"] | ({"ownerReferences": [reference]} if owned else {})
        if created := owner_metadata.get("creationTimestamp"):
            metadata["creationTimestamp"] = created
        source = f"{owner.source}, from {reference['kind']} {reference['name']}"
        document = Document(source, body | {"metadata": metadata})
        return self._put(document, Identity(kind_of(document), owner_metadata["namespace"], name))

    def _named(self, document: Document, stated: set[Identity]) -> Identity:
        metadata = Fields(document).mapping("metadata")
        if not (prefix := metadata.text("generateName")):
            raise metadata.error("name", "is required, unless generateName is given")
        series = _stated_identity(document)._replace(name=prefix)
        while True:
            # The suffix is a count and not random, so that names sort in input order.
            identity = series._replace(name=f"{prefix}{self._names_generated[series]:05}")
            self._names_generated[series] += 1
            if identity not in stated and identity not in self._objects:
                return identity

    def _put(self, document: Document, identity: Identity) -> Document:
        given = Fields(document).mapping("metadata")
        metadata = given.values | {"name": identity.name, "namespace": identity.namespace}
        if not identity.namespace:
            del metadata["namespace"]
        if given.text("uid"):
            self._from_cluster.add(identity)
        else:
            self._from_cluster.discard(identity)
        if earlier := self._objects.get(identity):
            # A manifest that follows a dump updates the object, which must keep its dependants.
            for key in _KEPT_BY_APPLY:
                if not metadata.get(key) and (kept := earlier.body["metadata"].get(key)):
                    metadata[key] = kept
        metadata["uid"] = metadata.get("uid") or identity.uid()
        stored = Document(document.source, document.body | {"metadata": metadata})
        self._objects[identity] = self._by_kind[identity.kind][identity] = stored
        return stored


def controller_of(document: Document) -> Fields | None:
    references = Fields(document).mapping("metadata").mappings("ownerReferences")
    return next((reference for reference in references if reference.flag("controller")), None)


def is_cluster_scoped(document: Document) -> bool:
    return kind_of(document) in _CLUSTER_SCOPED


def _is_settings(document: Document) -> bool:
    kind = kind_of(document)
    return kind in _SETTINGS_KINDS or kind[0].endswith(_SETTINGS_GROUPS)


def _refuse_near_miss(document: Document) -> None:
    """`kind: pod` would otherwise pass for an unrelated kind, and silently change the result."""
    group, name = kind_of(document)
    meant = _BY_LOWER_CASE.get(loosely(name))
    if meant and meant != (group, name) and group in ("", meant[0]):
        version = f"{meant[0]}/v1".lstrip("/")
        raise Fields(document).error(
            "kind",
            f"{document.body['apiVersion']} has no {name!r}. Did you mean {meant[1]} of {version}?",
        )


def _stated_identity(document: Document) -> Identity:
    _refuse_near_miss(document)
    kind = kind_of(document)
    metadata = Fields(document).mapping("metadata")
    namespace = "" if kind in _CLUSTER_SCOPED else metadata.text("namespace") or "default"
    return Identity(kind, namespace, metadata.text("name"))
