"""Trees of groups and slow searches, on the real server."""

import pytest

from gangline.documents import read_documents
from gangline.model.kinds import COMPOSITE_POD_GROUP, POD_GROUP
from gangline.testing import gang, node
from tests.engine.placement import planted
from tests.engine.placement.racks import job, places, racks, tree
from tests.test_samples import SAMPLES


@pytest.fixture(scope="module")
def scheduler(start_shared_scheduler):
    return start_shared_scheduler()


def statuses(api):
    """The status, reason and message of each group that has them, by its name."""
    return {
        group["metadata"]["name"]: (each["status"], each["reason"], each["message"])
        for kind in (COMPOSITE_POD_GROUP, POD_GROUP)
        for group in api.list(kind)
        for each in group.get("status", {}).get("conditions", ())
        if each["type"] == "PodGroupScheduled"
    }


def test_a_tree_of_three_levels_waits_as_one_and_starts_as_one(api, scheduler):
    api.create_all(racks({"z.a.r": 3, "z.a.s": 1, "z.b.r": 2, "z.b.s": 1}))
    api.create_all([tree("root", 2, "zone"), tree("replicas", 2, "block", parent="root")])
    api.create_all(job("loader", 1, parent="root", gpus=0))
    api.create_all([each for name in "pq" for each in job(name, 2, "rack", parent="replicas")])
    why = (
        "zone=z has room for 1 of 2 groups: "
        "CompositePodGroup replicas: zone=z,block=a has room for 1 of 2 groups: "
        "PodGroup q: zone=z,block=a,rack=r has room for 1 of 2 pods: 3 nodes lack nvidia.com/gpu"
    )
    sizes = {"root": "2 groups", "replicas": "2 groups", "loader": "1 pod"}
    sizes |= {"p": "2 pods", "q": "2 pods"}
    waiting = dict.fromkeys(sizes, ("False", "Unschedulable", why))
    scheduler.wait_for(lambda: statuses(api) == waiting)
    assert not api.bindings()

    api.create(racks({"z.b.s": 2})[1])
    started = {k: ("True", "Scheduled", f"started with at least {n}") for k, n in sizes.items()}
    scheduler.wait_for(lambda: statuses(api) == started)
    assert {*places(api.bindings("p")).items(), *places(api.bindings("q")).items()} == {
        ("z.b.r", 2),
        ("z.b.s", 2),
    }
    assert api.get(COMPOSITE_POD_GROUP, "root")["status"]["bound"] == 5


def test_every_group_of_a_broken_tree_says_what_is_wrong(api, scheduler):
    api.create(node("n"))
    api.create_all([tree("c1", 1, parent="c2"), tree("c2", 1, parent="c1"), tree("d1", 1)])
    api.create_all(tree(f"d{depth}", 1, parent=f"d{depth - 1}") for depth in (2, 3, 4, 5))
    for name, parent in {"looped": "c1", "deep": "d5", "orphan": "late"}.items():
        api.create_all(job(name, 1, parent=parent))
    cycle = "CompositePodGroup c1 is invalid: its parents form a cycle: c1, c2"
    depth = "CompositePodGroup d1 is invalid: its tree is over 5 deep"
    missing = (
        "waiting for CompositePodGroup late (compositepodgroups.gangline.dev), which does not exist"
    )
    expected = dict.fromkeys(["c1", "c2", "looped"], ("False", "Invalid", cycle))
    expected |= dict.fromkeys(["d1", "d2", "d3", "d4", "d5", "deep"], ("False", "Invalid", depth))
    expected["orphan"] = ("False", "WaitingForPodGroup", missing)
    scheduler.wait_for(lambda: statuses(api) == expected)
    assert not api.bindings()

    api.create(tree("late", 1))
    scheduler.wait_for(lambda: api.bindings() == {"orphan-0": "n"})


OPERATORS_DOMAINS = ("x-k8s.io/", "kubeflow.org/", "ray.io/", "sparkoperator.k8s.io/")


def test_the_server_accepts_every_sample(api):
    for document in read_documents([str(SAMPLES)]):
        # The others need the CRDs of their operators.
        if not any(x in document.body["apiVersion"] for x in OPERATORS_DOMAINS):
            # Pods are admitted only if their class and their namespace exist.
            needed = document.body["kind"] in ("PriorityClass", "Namespace")
            dry_run = {} if needed else {"dryRun": "All"}
            api.create(document.body, fieldValidation="Strict", **dry_run)


def test_a_slow_search_does_not_hold_up_other_groups(api, scheduler):
    # Filling every node to the byte with this many shapes outlasts the test, so it comes last.
    hard = planted.filled(nodes=20, shapes=60, per_node=4)
    api.create_all([node("gpu", cpu="2m"), *hard])
    api.create_all(gang("quick", 2, gpus=4, cpu="1m"))
    scheduler.wait_for(lambda: len(api.bindings("quick")) == 2)
    assert not api.bindings("g")
    assert statuses(api).get("g", ("", "WaitingForMembers"))[1] == "WaitingForMembers"
