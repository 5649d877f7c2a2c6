"""Legal inputs that are heavy to schedule. Each takes a scale, and grows in proportion to it."""

from typing import NamedTuple

from e2e.bench.clusters import (
    HOST_LABEL,
    RACK_LABEL,
    RACK_SIZE,
    ZONE_LABEL,
    gang,
    members_of,
    node_name,
    one_per,
    pod,
    rack_bound,
    racked_nodes,
    scaled,
)
from gangline import testing

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
HIGH = {"priorityClassName": "high", "priority": 1000}


class Heavy(NamedTuple):
    cluster: list
    work: list
    placed: int
    """How many pods of the work start. None if the search may run out of budget first."""


def many_terms(scale):
    """32 pods with 300 required anti-affinity terms each; 40 nodes, 400 running pods"""
    return _with_terms(scale, 300)._replace(placed=0)


def most_terms(scale):
    """The same with 100 terms each, which is the limit"""
    return _with_terms(scale, 100)


def bound_terms(scale):
    """400 running pods with 300 terms each, all distinct, beside a gang of 32"""
    nodes = scaled(40, scale)
    running = [
        pod(f"running-{n}", node=node_name(n % nodes), affinity=_absent_keys(f"k{n}", 300))
        for n in range(10 * nodes)
    ]
    return Heavy([*racked_nodes(nodes), *running], gang("heavy", 32), 32)


def repelled_preemptor(scale):
    """A preemptor of 64 pods with anti-affinity to the running pods; 1,000 nodes"""
    nodes, size = scaled(1000, scale), scaled(64, scale)
    repelled = anti_affinity(HOST_LABEL, {"matchLabels": {"app": "running"}})
    # A live run has no kubelet to see its victims off.
    running = _running(nodes, 2, terminationGracePeriodSeconds=0)
    cluster = [testing.priority_class("high", 1000), *racked_nodes(nodes), *running]
    return Heavy(cluster, gang("heavy", size, gpus=8, affinity=repelled, **HIGH), size)


def exclusive_replicas(scale):
    """A tree of 150 replicas of 4 pods, each alone in its rack of 8; 2,000 nodes"""
    replicas = scaled(150, scale)
    work = [testing.composite("heavy", replicas)]
    for name in (f"heavy-{number}" for number in range(replicas)):
        others = [
            {"key": testing.GROUP_LABEL, "operator": "Exists"},
            {"key": testing.GROUP_LABEL, "operator": "NotIn", "values": [name]},
        ]
        alone = anti_affinity(RACK_LABEL, {"matchExpressions": others})
        spec = {"parentCompositePodGroupName": "heavy", **rack_bound()}
        work += gang(name, 4, gpus=8, group_spec=spec, affinity=alone)
    return Heavy(list(racked_nodes(scaled(2000, scale), 8)), work, 4 * replicas)


def shapes_that_do_not_fit(scale):
    """700 distinct shapes, one to a rack, that do not fit; 1,000 nodes"""
    work = _distinct(scaled(700, scale), affinity=one_per(RACK_LABEL, "heavy"))
    return Heavy(list(racked_nodes(scaled(1000, scale))), work, 0)


def shapes_apart(scale):
    """100 distinct shapes, one to a rack, of which some fit only a few racks; 2,000 nodes"""
    count = scaled(100, scale)
    work = _distinct(count, affinity=one_per(RACK_LABEL, "heavy"))
    for number, member in enumerate(work[1:]):
        racks = [f"rack-{rack % count:04}" for rack in (number, 3 * number + 1, 7 * number + 2)]
        term = {"matchExpressions": [{"key": RACK_LABEL, "operator": "In", "values": racks}]}
        only = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}
        member["spec"]["affinity"] = member["spec"]["affinity"] | only
    return Heavy(list(racked_nodes(scaled(2000, scale))), work, count)


def shapes_one_too_many(scale):
    """100 distinct shapes, one to a rack, on 99 racks"""
    count = max(2, scaled(100, scale))
    work = _distinct(count, affinity=one_per(RACK_LABEL, "heavy"))
    return Heavy(list(racked_nodes(RACK_SIZE * (count - 1))), work, 0)


def spread(scale):
    """5,000 pods with zone and host spread; 5,000 nodes"""
    size = scaled(5000, scale)
    rules = [spread_over(key, members_of("heavy")) for key in (ZONE_LABEL, HOST_LABEL)]
    nodes = racked_nodes(4 * RACK_SIZE * -(-size // (4 * RACK_SIZE)))
    return Heavy(list(nodes), gang("heavy", size, gpus=1, topologySpreadConstraints=rules), size)


def one_per_host(scale):
    """5,000 pods with host anti-affinity; 5,000 nodes"""
    size = scaled(5000, scale)
    work = gang("heavy", size, gpus=1, affinity=one_per(HOST_LABEL, "heavy"))
    return Heavy(list(racked_nodes(size)), work, size)


def many_ports(scale):
    """32 pods with 2,000 distinct host ports each; 1,000 nodes"""
    return _with_ports(scale, 2000)._replace(placed=0)


def most_ports(scale):
    """The same with 64 each, which is the limit"""
    return _with_ports(scale, min(64, 2048 // scaled(32, scale)))


INPUTS = {
    each.__name__.replace("_", "-"): each
    for each in (
        many_terms,
        most_terms,
        bound_terms,
        repelled_preemptor,
        exclusive_replicas,
        shapes_that_do_not_fit,
        shapes_apart,
        shapes_one_too_many,
        spread,
        one_per_host,
        many_ports,
        most_ports,
    )
}


def full_cluster(nodes, gangs):
    """One pod fills each node, and gangs of distinct shapes wait for four nodes each."""
    waiting = [x for n in range(gangs) for x in gang(f"gang-{n}", 4, gpus=8, cpu=f"{1000 + n}m")]
    for each in waiting:
        each["metadata"]["creationTimestamp"] = "1970-01-01T00:00:00Z"
    return Heavy([*racked_nodes(nodes), *_running(nodes, 1, gpus=8)], waiting, 0)


def anti_affinity(topology_key, *selectors):
    terms = [{"topologyKey": topology_key, "labelSelector": each} for each in selectors]
    return {"podAntiAffinity": {REQUIRED: terms}}


def spread_over(topology_key, selector, when="DoNotSchedule"):
    rule = {"topologyKey": topology_key, "labelSelector": selector}
    return {**rule, "maxSkew": 1, "whenUnsatisfiable": when}


def _absent_keys(prefix, count):
    keys = (f"{prefix}-{number}" for number in range(count))
    selectors = ({"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in keys)
    return anti_affinity(HOST_LABEL, *selectors)


def _with_terms(scale, terms):
    nodes, size = scaled(40, scale), scaled(32, scale)
    work = gang("heavy", size, affinity=_absent_keys("key", terms))
    return Heavy([*racked_nodes(nodes), *_running(nodes, 10)], work, size)


def _with_ports(scale, ports):
    work = gang("heavy", scaled(32, scale))
    for number, member in enumerate(work[1:]):
        numbers = (1 + (number * ports + each) % 65_535 for each in range(ports))
        member["spec"]["containers"][0]["ports"] = [
            {"containerPort": each, "hostPort": each} for each in numbers
        ]
    return Heavy(list(racked_nodes(scaled(1000, scale))), work, len(work) - 1)


def _running(nodes, per_node, **size):
    return [
        pod(f"running-{n}", node=node_name(n % nodes), labels={"app": "running"}, **size)
        for n in range(nodes * per_node)
    ]


def _distinct(count, **spec):
    members = (pod(f"heavy-{n}", group="heavy", cpu=f"{1000 + n}m", **spec) for n in range(count))
    return [testing.pod_group("heavy", count), *members]
