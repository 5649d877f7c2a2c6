"""Adds manifests that have not been submitted to a live cluster's objects, in memory."""

from collections.abc import Sequence

from gangline.dialects.wire import timestamp
from gangline.documents import Document
from gangline.documents.fields import Fields, updated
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
) -> tuple[Target, list[Document], set[Target]]:
    """A manifest replaces the object of its name, unless that is the workload to be tried.

    Returns the target, all the objects, and which of them are only tried.
    """
    named = (x.namespace for x in map(identity, manifests) if x.name == target.name)
    target = target._replace(namespace=next(filter(None, named), target.namespace))
    in_manifests = any(map(target.names, manifests))
    target = target.resolved(manifests if in_manifests else [*cluster, *manifests])
    namespaces = {x.name for x in map(identity, [*cluster, *manifests]) if x.kind == "Namespace"}
    if namespaces and target.namespace not in namespaces:
        raise InputError(f"There is no namespace {target.namespace}, so {target} cannot be made.")
    if (own := target.document(manifests)) and target.document(cluster):
        if not Fields(own).mapping("metadata").text("generateName"):
            raise InputError(f"{target} exists already. Explain it without --try, or rename it.")
        target = target._replace(name=f"{target.name}-tried")
        manifests = [
            updated(x, "metadata", {"name": target.name}) if x is own else x for x in manifests
        ]
    replaced = set(map(identity, manifests))
    kept = [each for each in cluster if identity(each) not in replaced]
    return target, [*kept, *manifests], replaced
