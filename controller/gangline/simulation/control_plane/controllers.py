"""What kube-controller-manager and operators would make before a scheduler sees the objects."""

from gangline.documents import Document
from gangline.simulation.control_plane.claims import Claims
from gangline.simulation.control_plane.job_sets import make_child_jobs
from gangline.simulation.control_plane.jobs import make_job_pods
from gangline.simulation.control_plane.leader_worker_sets import LeaderWorkerSet
from gangline.simulation.control_plane.objects import LEADER_WORKER_SET, STATEFUL_SET, Objects
from gangline.simulation.control_plane.owners import Offspring
from gangline.simulation.control_plane.stateful_sets import make_stateful_pods


def run_controllers(objects: Objects) -> list[Document]:
    """The objects, each followed by those that are made for it."""
    given = objects.documents()
    offspring = Offspring(objects)
    make_child_jobs(offspring)
    _run_stateful_sets(offspring)
    make_job_pods(offspring)
    claims = Claims(objects)
    documents = (each for owner in given for each in offspring.with_descendants(owner))
    return [each for document in documents for each in claims.with_claims(document)]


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
