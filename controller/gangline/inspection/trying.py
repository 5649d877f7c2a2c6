"""Adds manifests that have not been submitted to a live cluster's objects, in memory."""

from collections.abc import Sequence

from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.errors import InputError
from gangline.inspection.targets import Target, identity
from gangline.simulation.control_plane.objects import is_cluster_scoped


def submitted(manifests: Sequence[Document], namespace: str, now: float) -> list[Document]:
    """As `kubectl create` would make them now. One with only a `generateName` gets that name."""
    made = []
    for each in manifests:
        given = Fields(each).mapping("metadata")
        metadata = given.values | {
            "name": given.text("name") or given.text("generateName").rstrip("-."),
            "creationTimestamp": timestamp(now),
        }
        if not is_cluster_scoped(each):
            metadata["namespace"] = given.text("namespace") or namespace
        made.append(Document(each.source, each.body | {"metadata": metadata}))
    return made


def with_manifests(
    target: Target, cluster: Sequence[Document], manifests: Sequence[Document]
) -> tuple[Target, list[Document]]:
    """A manifest replaces the object of its name, unless that is the workload to be tried."""
    named = (x.namespace for x in map(identity, manifests) if x.name == target.name)
    target = target._replace(namespace=next(filter(None, named), target.namespace))
    in_manifests = any(map(target.names, manifests))
    target = target.resolved(manifests if in_manifests else [*cluster, *manifests])
    if in_manifests and target.document(cluster):
        raise InputError(f"{target} exists already. Explain it without --try, or rename it.")
    replaced = set(map(identity, manifests))
    return target, [*(each for each in cluster if identity(each) not in replaced), *manifests]
