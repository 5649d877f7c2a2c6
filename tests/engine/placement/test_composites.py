"""Trees of groups: what starts together, where, and what each is told."""

import random
from itertools import accumulate

import pytest

from gangline.testing import composite, node, pod, pod_group, simulate
from tests.driver import Driver
from tests.engine.placement.racks import job, mixed, places, racks, tree


def replicas(count, size, parent="t"):
    return [each for n in range(count) for each in job(f"r{n}", size, "rack", parent=parent)]


def told(*manifests):
    outcome = simulate(manifests)
    ((reason, message),) = {(outcome.reasons[key], why) for key, why in outcome.pending.items()}
    return len(outcome.bindings), reason, message


def test_gpu_pods_share_a_rack_while_cpu_pods_go_anywhere():
    cluster = racks({"a": 3, "b": 4}, cpu="8") + racks({"c": 2}, cpu="8", gpus=0)
    groups = job("gpu", 4, "rack", parent="t") + job("cpu", 10, parent="t", gpus=0, cpu="4")
    outcome = simulate([*cluster, tree("t", 2), *groups])
    assert not outcome.pending
    assert places(outcome.bindings, "gpu") == {"b": 4}
    assert len(places(outcome.bindings, "cpu")) > 1


@pytest.mark.parametrize("key", ["block", "block?"])
def test_replicas_take_the_block_in_which_each_has_a_rack(key):
    decoys = {f"{block}.{rack}": 3 for block in "ABCD" for rack in "rs"}
    cluster = racks(decoys | {"E.r": 4, "E.s": 2, "E.t": 1})
    bindings = simulate([*cluster, tree("t", 3, key), *replicas(3, 2)]).bindings
    assert places(bindings) == {"E.r": 4, "E.s": 2}
    assert all(len(places(bindings, f"r{number}")) == 1 for number in range(3))


@pytest.mark.parametrize("seed", range(6))
def test_replicas_span_the_fewest_blocks_of_a_cluster_too_large_to_search(seed):
    rng = random.Random(seed)
    blocks = [[rng.randint(1, 7) for _ in range(6)] for _ in range(20)]
    sizes = {f"B{b}.r{r}": n for b, block in enumerate(blocks) for r, n in enumerate(block)}
    hosted = sorted((sum(size // 4 for size in block) for block in blocks), reverse=True)
    fewest = 1 + sum(total < 20 for total in accumulate(hosted))
    bindings = simulate([*racks(sizes), tree("t", 20, "block?"), *replicas(20, 4)]).bindings
    assert len(bindings) == 80
    assert len({rack.partition(".")[0] for rack in places(bindings)}) == fewest


@pytest.mark.parametrize(
    ("minimum", "rack_count", "started"), [(3, 2, 0), (2, 2, 2), (2, 3, 3), (2, 1, 0), (None, 1, 1)]
)
def test_min_group_count(minimum, rack_count, started):
    cluster = racks(dict.fromkeys("abc"[:rack_count], 3))
    bindings = simulate([*cluster, tree("t", minimum), *replicas(3, 2)]).bindings
    assert sorted(places(bindings).values()) == [2] * started


def test_a_tree_four_deep_nests_its_domains():
    # Both zones have the nodes, but one block of zone x has them in the wrong racks.
    x = {"x.A.r": 2, "x.A.s": 2, "x.B.r": 3, "x.B.s": 1}
    y = {"y.A.r": 2, "y.A.s": 2, "y.B.r": 4}
    groups = [tree("root", 1), tree("t", 2, "zone", parent="root")]
    for half in "pq":
        groups.append(tree(half, 2, "block", parent="t"))
        groups += job(f"{half}0", 2, "rack", parent=half) + job(f"{half}1", 2, "rack", parent=half)
    bindings = simulate([*racks(x | y), *groups]).bindings
    assert places(bindings) == y
    for half in "pq":
        (first,), (second,) = places(bindings, f"{half}0"), places(bindings, f"{half}1")
        assert first.rpartition(".")[0] == second.rpartition(".")[0]


@pytest.mark.parametrize(
    ("sizes", "children"),
    [
        ({"a": 2, "b": 3}, [(2, {}), (2, {"nodeSelector": {"rack": "a"}})]),
        ({"a": 4, "b": 3, "c": 0}, [(2, {}), (3, {}), (2, {})]),
        ({"a": 7, "b": 7}, [(3, {}), (3, {}), (2, {}), (2, {}), (2, {}), (2, {})]),
        ({"a": 2, "b": 2}, [(4, {"min_count": 1, "gpus": 4}), (2, {}), (1, {})]),
    ],
    ids=["a choosy sibling", "tightest first fails", "largest first fails", "optional members"],
)
def test_no_child_blocks_a_sibling(sizes, children):
    manifests = [*racks(sizes), tree("t", len(children))]
    for number, (size, options) in enumerate(children):
        manifests += job(f"r{number}", size, "rack", parent="t", **options)
    bindings = simulate(manifests).bindings
    for number, (size, options) in enumerate(children):
        (count,) = places(bindings, f"r{number}").values()
        assert count >= options.get("min_count", size)


def test_a_child_that_repeats_its_parents_block_may_span_the_preferred_racks():
    cluster = racks({"A.r": 2, "A.s": 3, "B.r": 3})
    manifests = [*cluster, tree("t", 1, "block", "rack?"), *job("g", 4, "block", parent="t")]
    bindings = simulate(manifests).bindings
    by_rank = [bindings[f"default/g-{rank}"][:3] for rank in range(4)]
    assert by_rank == sorted(by_rank)
    assert set(by_rank) == {"A.r", "A.s"}


@pytest.mark.parametrize(
    ("minimum", "waiting", "bound", "pending"),
    [(1, 0, 2, 0), (2, 0, 2, 0), (1, 1, 2, 1), (2, 1, 0, 3)],
)
def test_a_child_that_spans_racks_holds_up_only_a_tree_that_needs_more_of_it(
    minimum, waiting, bound, pending
):
    members = [{"node": "a-0"}, {"node": "b-0"}, *[{}] * waiting]
    children = mixed("p", members, "rack", parent="t") + job("q", 2, "rack", parent="t")
    outcome = simulate([*racks({"a": 1, "b": 1, "c": 2}), tree("t", minimum), *children])
    assert places(outcome.bindings, "q")["c"] == len(outcome.bindings) == bound
    conflict = "running members of PodGroup p already span rack=a and rack=b"
    assert list(outcome.pending.values()) == [conflict] * pending
    assert list(outcome.reasons.values()) == ["TopologyConflict"] * pending


def test_a_running_child_pins_the_block_of_its_siblings():
    running = mixed("old", [{"gpus": 8, "node": "B.r-0"}], "rack", parent="t")
    cluster = racks({"A.r": 2, "B.r": 1, "B.s": 5})
    bindings = simulate([*cluster, tree("t", 2, "block"), *running, *replicas(1, 2)]).bindings
    assert places(bindings) == {"B.s": 2}


def test_a_tree_starts_when_its_last_part_arrives():
    driver = Driver(*racks({"a": 4}), *replicas(2, 2)[:-1])
    assert driver.run() == {}
    assert driver.condition("r0-0").reason == "WaitingForPodGroup"
    driver.apply(tree("t", 2))
    assert driver.run(after=1) == {}
    assert driver.condition("r0-0").message == (
        "waiting for members: 1 of 2 groups are complete; PodGroup r1: 1 of 2 pods exist"
    )
    driver.apply(replicas(2, 2)[-1])
    assert len(driver.run(after=1)) == 4


def chain(*names):
    """Each is the child of the next."""
    return [tree(name, 1, parent=up) for name, up in zip(names, [*names[1:], None], strict=True)]


CYCLE = "CompositePodGroup t is invalid: its parents form a cycle: "


@pytest.mark.parametrize(
    ("groups", "reason", "message"),
    [
        ([], "WaitingForPodGroup", "waiting for CompositePodGroup t "),
        (chain("t", "u")[:1], "WaitingForPodGroup", "waiting for CompositePodGroup u "),
        (chain("t", "t")[:1], "Invalid", CYCLE + "t"),
        (chain("t", "u", "t")[:2], "Invalid", CYCLE + "t, u"),
        (chain(*"tuvwx"), "Invalid", "CompositePodGroup x is invalid: its tree is over 5 deep"),
    ],
    ids=["no parent", "no grandparent", "its own parent", "a cycle", "too deep"],
)
def test_a_broken_tree_says_what_is_wrong(groups, reason, message):
    bound, given, why = told(*racks({"a": 2}), *groups, *replicas(1, 2))
    assert (bound, given) == (0, reason)
    assert why.startswith(message)


def test_the_nearest_miss_is_the_block_that_takes_the_most_groups():
    cluster = racks({"A.a": 3, "A.b": 3, "A.c": 1, "B.a": 2, "B.b": 2, "B.c": 2})
    assert told(*cluster, tree("t", 4, "block"), *replicas(4, 2)) == (
        0,
        "Unschedulable",
        "block=B has room for 3 of 4 groups: "
        "PodGroup r3: block=B,rack=a has room for 0 of 2 pods: 2 nodes lack nvidia.com/gpu",
    )


def test_an_optional_child_says_why_it_has_not_joined():
    assert told(*racks({"a": 2, "b": 1}), tree("t", 1), *replicas(2, 2)) == (
        2,
        "Unschedulable",
        "waiting to join CompositePodGroup t: "
        "PodGroup r1: rack=b has room for 1 of 2 pods: 1 node lacks nvidia.com/gpu",
    )


def test_a_tree_of_any_depth_is_refused_without_harm_to_others():
    chain = [composite("c0", 1)]
    chain += [
        composite(f"c{i}", 1, parentCompositePodGroupName=f"c{i - 1}") for i in range(1, 1100)
    ]
    leaf = pod_group("g", 2, parentCompositePodGroupName="c1099")
    members = [pod("g-0", group="g", node="n"), pod("g-1", group="g")]
    outcome = simulate([node("n"), *chain[::-1], leaf, *members, pod("other")])
    assert outcome.reasons == {"default/g-1": "Invalid"}
    assert outcome.bindings == {"default/other": "n"}
