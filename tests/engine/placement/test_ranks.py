"""Neighbouring ranks land in the same or neighbouring domains."""

from itertools import groupby

import pytest

from gangline.testing import simulate
from gangline.testing.storage import claim, mounts, storage_class, volume
from tests.engine.placement.racks import HOST, job, mixed, racks, tree
from tests.plugins.peers import apart, near, term

APP = {"app": "db"}
WHOLE = {"gpus": 8}


def nodes_by_rank(*manifests):
    outcome = simulate(manifests)
    assert not outcome.pending
    names = sorted(outcome.bindings, key=lambda name: int(name.rpartition("-")[2]))
    return [outcome.bindings[name] for name in names]


def racks_by_rank(*manifests):
    return "".join(name[0] for name in nodes_by_rank(*manifests))


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ([WHOLE] * 6, "aabbbb"),
        ([WHOLE | {"cpu": "2"}, WHOLE] * 3, "aabbbb"),
        ([{"nodeSelector": {"rack": "a"}}, *[WHOLE] * 6], "aaabbbb"),
        ([{"nodeSelector": {"rack": "b"}}, *[WHOLE] * 6], "bbbbbaa"),
        ([*[WHOLE] * 6, {"nodeSelector": {"rack": "a"}}], "bbbbaaa"),
        ([{"gpus": 1, "labels": APP, "affinity": apart(term(HOST))}] * 6, "aabbbb"),
        ([WHOLE | {"node": "b-0"}, *[WHOLE] * 4, WHOLE | {"node": "a-0"}], "bbba"),
    ],
    ids=[
        "identical",
        "alternating shapes",
        "a leader in one rack",
        "a leader in the other",
        "an odd last member",
        "one per host",
        "between running members",
    ],
)
def test_ranks_fill_one_rack_after_another(members, expected):
    assert racks_by_rank(*racks({"a": 2, "b": 4}), *mixed("g", members, "rack?")) == expected


def test_ranks_keep_together_at_every_level():
    cluster = racks({"A.r": 1, "B.r": 3, "A.s": 2, "B.s": 1})
    nodes = nodes_by_rank(*cluster, *job("g", 14, "block?", "rack?", gpus=4))
    for width in (len("A"), len("A.r"), len("A.r-0")):
        runs = [domain for domain, _ in groupby(name[:width] for name in nodes)]
        assert len(runs) == len(set(runs))


def test_numbers_in_names_count_as_numbers():
    group, *pods = job("g", 24, "rack?")
    for rank, each in enumerate(pods):
        each["metadata"]["name"] = f"worker{rank}"
    bindings = simulate([*racks({"r10": 12, "r9": 12}), group, *pods]).bindings
    in_order = [f"{rack}-{number}" for rack in ("r9", "r10") for number in range(12)]
    assert [bindings[f"default/worker{rank}"] for rank in range(24)] == in_order


def test_a_child_follows_the_levels_of_its_parent():
    manifests = [*racks({"b": 3, "a": 1}), tree("t", 1, "rack?"), *job("g", 4, parent="t")]
    assert racks_by_rank(*manifests) == "abbb"


def test_the_completion_index_goes_before_the_name():
    group, *pods = job("g", 4, "rack?")
    for each, index in zip(pods, "0213", strict=True):
        each["metadata"]["annotations"] = {"batch.kubernetes.io/job-completion-index": index}
    assert racks_by_rank(*racks({"a": 2, "b": 2}), group, *pods) == "abab"


def test_members_swap_only_with_their_like_where_a_rule_demands_it():
    follower = WHOLE | {"affinity": near(term("rack"))}
    members = [{"labels": APP, "nodeSelector": {"rack": "b"}}, WHOLE, WHOLE, follower, follower]
    assert racks_by_rank(*racks({"a": 2, "b": 2}), *mixed("g", members, "rack?")) == "baabb"


def test_members_of_different_sizes_do_not_swap_onto_too_small_a_node():
    cluster = racks({"a": 2}, gpus=4) + racks({"b": 2})
    assert racks_by_rank(*cluster, *mixed("g", [WHOLE, {"gpus": 4}] * 2, "rack?")) == "baba"


@pytest.mark.parametrize(("bound", "expected"), [(False, "aabb"), (True, "baba")])
def test_volumes_follow_the_ranks_unless_they_are_bound(bound, expected):
    storage = [storage_class("local")]
    for rank, host in enumerate(["b-0", "a-0", "b-1", "a-1"]):
        storage += [volume(f"v{rank}", "local", on=host), claim(f"c{rank}", "local")]
        if bound:
            storage[-2]["spec"]["claimRef"] = {"namespace": "default", "name": f"c{rank}"}
    members = [WHOLE | {"volumes": mounts(f"c{rank}")} for rank in range(4)]
    manifests = [*racks({"a": 2, "b": 2}), *storage, *mixed("g", members, "rack?")]
    assert racks_by_rank(*manifests) == expected
