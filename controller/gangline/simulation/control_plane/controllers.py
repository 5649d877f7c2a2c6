"""What kube-controller-manager and operators would make before a scheduler sees the objects."""

from collections.abc import Iterable
from typing import NamedTuple

from gangline.documents import Document
from gangline.simulation.control_plane.claims import Claims
from gangline.simulation.control_plane.job_sets import make_child_jobs
from gangline.simulation.control_plane.jobs import make_job_pods
from gangline.simulation.control_plane.leader_worker_sets import LeaderWorkerSet
from gangline.simulation.control_plane.objects import (
    JOB,
    JOB_SET,
    LEADER_WORKER_SET,
    STATEFUL_SET,
    Identity,
    Objects,
)
from gangline.simulation.control_plane.owners import Offspring
from gangline.simulation.control_plane.stateful_sets import make_stateful_pods
from gangline.simulation.control_plane.templated import TEMPLATED, make_templated

POD_MAKERS = (JOB, JOB_SET, LEADER_WORKER_SET, STATEFUL_SET, *TEMPLATED)


class Stage(NamedTuple):
    """Objects that a controller makes only once some pods, by their keys, have come so far."""

    documents: list[Document]
    started: frozenset[str] = frozenset()
    complete: frozenset[str] = frozenset()
    """These are among the `started`."""


def run_controllers(objects: Objects, later_stages: bool) -> list[Stage]:
    """The first stage has the objects, each followed by those that are made for it at once."""
    given = objects.documents()
    offspring = Offspring(objects, later_stages)
    make_templated(offspring)
    make_child_jobs(offspring)
    _run_stateful_sets(offspring)
    make_job_pods(offspring)
    claims = Claims(objects)

    def made_with(owners: Iterable[Document]) -> list[Document]:
        documents = (each for owner in owners for each in offspring.with_descendants(owner))
        return [each for document in documents for each in claims.with_claims(document)]

    stages = [Stage(made_with(given))]
    for identity, wait in offspring.waits.items():
        started, complete = (_pods_of(each, offspring) for each in wait)
        later = made_with(filter(None, [objects.get(*identity)]))
        stages.append(Stage(later, started | complete, complete))
    return stages


def _pods_of(owners: Iterable[Document], offspring: Offspring) -> frozenset[str]:
    pods = (x for each in owners for x in offspring.pods_of_jobs.get(Identity.of(each), [each]))
    return frozenset(f"{each.namespace}/{each.name}" for each in map(Identity.of, pods))


def _run_stateful_sets(offspring: Offspring) -> None:
    objects = offspring.objects
    groups = [LeaderWorkerSet(each, offspring) for each in objects.of_kind(LEADER_WORKER_SET)]
    for group in groups:
        group.make_leader_set()
    first = list(objects.of_kind(STATEFUL_SET))
    for stateful_set in first:
        make_stateful_pods(stateful_set, offspring)
    # A set of workers is owned by its leader's pod, so it can be made only after that pod.
    for group in groups:
        group.make_worker_sets()
    for stateful_set in list(objects.of_kind(STATEFUL_SET))[len(first) :]:
        make_stateful_pods(stateful_set, offspring)
