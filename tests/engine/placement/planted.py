"""Gangs too big for brute force, on clusters that were built to hold them in just one place.

Each function gives manifests in which every waiting pod can be placed.
"""

import random

from gangline.testing import node
from gangline.testing.storage import claim, mounts, storage_class, volume
from tests.engine.placement.racks import HOST, job, labels_of, mixed, racks, tree
from tests.plugins.peers import apart, near, spread, term

APP = {"app": "db"}


def _numbered(count, prefix):
    return [f"{prefix}{number:03}" for number in range(count)]


def replicas(blocks, sizes=(4,) * 8, leader=False):
    """Each block has the nodes for all replicas, but only the last has them in the right racks."""
    rng = random.Random(blocks)
    manifests = []
    for block in _numbered(blocks, "b"):
        free = [min(sizes) * 2 - 1] * 7 + [min(sizes) - 1]
        if block == f"b{blocks - 1:03}":
            free = [sizes[i] + sizes[-1 - i] for i in range(4)] + [min(sizes) - 1] * 12
        for rack, whole in enumerate(free):
            place = f"{block}.r{rack}"
            for number in range(16):
                gpus = 8 if number < whole else rng.randint(0, 7)
                cpu = str(rng.randint(8, 96))
                manifests.append(
                    node(f"{place}-{number}", gpus=gpus, cpu=cpu, labels=labels_of(place))
                )
    manifests.append(tree("all", len(sizes), "block"))
    for number, size in enumerate(sizes):
        members = [{"cpu": "2"}] * leader + [{"gpus": 8}] * size
        manifests += mixed(f"replica{number}", members, "rack", parent="all")
    return manifests


def _one_big_rack(count, size):
    """Racks that are one node short of `size`, and a last that is not."""
    *small, last = _numbered(count, "r")
    return racks(dict.fromkeys(small, size - 1) | {last: size})


def self_affinity(count, size):
    return _one_big_rack(count, size) + job("g", size, labels=APP, affinity=near(term("rack")))


def leader_and_workers(count, size):
    workers = [{"gpus": 8, "affinity": near(term("rack"))}] * size
    return _one_big_rack(count, size) + mixed("g", [*workers, {"labels": APP}])


def one_per_host_in_a_rack(count, size):
    rules = near(term("rack")) | apart(term(HOST))
    return _one_big_rack(count, size) + job("g", size, gpus=1, labels=APP, affinity=rules)


def one_per_rack(count, size):
    """Only the last block has enough racks, and it is the least tight."""
    *small, last = _numbered(count, "b")
    sizes = {f"{b}.{b}r{rack}": 1 + (rack == 0) for b in small for rack in range(size - 1)}
    sizes |= {f"{last}.{last}r{rack}": 1 + (rack < 2) for rack in range(size)}
    return racks(sizes) + job("g", size, "block", labels=APP, affinity=apart(term("rack")))


def zone_and_host_spread(count, size):
    """Only the last block has its room evenly in the three zones."""
    *small, last = _numbered(count, "b")
    third = size // 3
    shares = dict.fromkeys(small, (third + 3, third + 3, third - 3)) | {last: (third + 2,) * 3}
    sizes = {f"z{z}.{block}.r": n for block, each in shares.items() for z, n in enumerate(each)}
    rules = [spread("zone"), spread(HOST)]
    return racks(sizes) + job(
        "g", 3 * third, "block", gpus=1, labels=APP, topologySpreadConstraints=rules
    )


def filled(nodes, shapes, per_node, seed=0, slack=0):
    """Nodes with just the cpu and the bytes of the pods that were dealt to them."""
    rng = random.Random(seed)
    menu = [(rng.randint(10, 4000), rng.randint(2**28, 2**34)) for _ in range(shapes)]
    manifests, members = [], []
    for name in _numbered(nodes, "n"):
        dealt = rng.choices(menu, k=per_node)
        cpu, memory = (int(sum(each) * (1 + slack)) for each in zip(*dealt, strict=True))
        manifests.append(node(name, cpu=f"{cpu}m", memory=str(memory), gpus=0, pods=per_node + 99))
        members += [{"cpu": f"{cpu}m", "memory": str(memory)} for cpu, memory in dealt]
    rng.shuffle(members)
    return manifests + mixed("g", members)


def with_own_volumes(count, size):
    """Every rack has the nodes, but only the last has a local volume for each member."""
    *small, last = _numbered(count, "r")
    manifests = [storage_class("local"), *racks(dict.fromkeys(small, size) | {last: size + 1})]
    for rack in [*small, last]:
        hosts = [f"{rack}-{number}" for number in range(size - (rack != last))]
        manifests += [volume(host, "local", on=host) for host in hosts]
    manifests += [claim(f"data-{rank}", "local") for rank in range(size)]
    members = [{"gpus": 8, "volumes": mounts(f"data-{rank}")} for rank in range(size)]
    return manifests + mixed("g", members, "rack")
