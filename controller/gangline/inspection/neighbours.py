"""Admits what is explained in a live cluster, and leaves the other workloads as they are."""

from collections.abc import Collection, Sequence

from gangline.documents import Document
from gangline.documents.fields import kind_of
from gangline.inspection.targets import Target, identity
from gangline.simulation.control_plane.admission import admit
from gangline.simulation.control_plane.controllers import POD_MAKERS
from gangline.simulation.control_plane.objects import controller_of


def admit_around(
    target: Target, given: Sequence[Document], tried: Collection[Target] = ()
) -> list[Document]:
    """Pods are made up only for the target and for manifests that are `tried`.

    A pod that a real controller has not made takes no room, whatever the reason is.
    """
    namespaces = {"", target.namespace, *(each.namespace for each in tried)}
    near = [each for each in given if identity(each).namespace in namespaces]
    makers = [each for each in near if kind_of(each) in POD_MAKERS]
    own = {identity(x) for x in makers if target.names(x) or target.is_group_of(x)} | set(tried)
    # What those control is theirs too, such as the Jobs of a JobSet.
    controllers = {identity(x): _controller(x) for x in near}
    while more := {key for key, controller in controllers.items() if controller in own} - own:
        own |= more
    others = {id(each): each for each in makers if identity(each) not in own}
    documents = admit([each for each in near if id(each) not in others])
    documents += others.values()
    documents += [each for each in given if identity(each).namespace not in namespaces]
    # We restore the server's order, because it breaks ties in the queue.
    return sorted(documents, key=lambda each: identity(each).namespace)


def _controller(document: Document) -> Target | None:
    if (owner := controller_of(document)) is None:
        return None
    return Target(owner.text("kind"), identity(document).namespace, owner.text("name"))
