"""Admits a live cluster's objects, so that no broken workload keeps us from explaining another."""

from collections.abc import Sequence

from gangline.documents import Document
from gangline.documents.fields import kind_of
from gangline.errors import InputError
from gangline.inspection.targets import Target, identity
from gangline.simulation.control_plane.admission import admit
from gangline.simulation.control_plane.controllers import POD_MAKERS
from gangline.simulation.control_plane.objects import NODE, POD


def admit_around(target: Target, given: Sequence[Document]) -> list[Document]:
    """The controllers have acted already, so other namespaces are taken as they are."""
    near = [each for each in given if identity(each).namespace in ("", target.namespace)]
    try:
        documents = admit(near)
    except InputError:
        broken = _broken_neighbours(target, near)
        documents = admit([each for each in near if id(each) not in broken])
        documents += broken.values()
    documents += [each for each in given if identity(each).namespace not in ("", target.namespace)]
    # We restore the server's order, because it breaks ties in the queue.
    return sorted(documents, key=lambda each: identity(each).namespace)


def _broken_neighbours(target: Target, near: list[Document]) -> dict[int, Document]:
    """The workloads whose pods would be refused, by their id."""
    setting = [each for each in near if kind_of(each) not in (*POD_MAKERS, POD, NODE)]
    broken = {}
    for document in near:
        if kind_of(document) in POD_MAKERS and not target.names(document):
            try:
                admit([*setting, document])
            except InputError:
                broken[id(document)] = document
    return broken
