"""How fast a backlog is bound. It exists before the scheduler starts, and all of it fits."""

from functools import partial

from e2e.bench import clusters
from e2e.bench.clusters import gang, pod, racked_nodes, scaled, unbound_pods
from e2e.bench.contenders import CEILING, GANGLINE, KUBE_SCHEDULER, SAMPLED, TRACED
from e2e.bench.rounds import on_cluster, on_clusters
from e2e.bench.run import Run
from gangline.testing import node, queue
from gangline.testing.devices import (
    DRIVER,
    counters,
    device,
    device_claim,
    device_class,
    device_slice,
    mig_slices,
    named,
    profile,
    request,
)

UNCONSTRAINED = "unconstrained"
NO_QUEUES = "no queues"


def gangs_of_8(arguments):
    """10,000 one-GPU pods in gangs of 8, on 5,000 nodes"""
    return _drain(_gangs(1250, 8, arguments), arguments, KUBE_SCHEDULER, CEILING)


def gangs_of_1000(arguments):
    """9 gangs of 1,000 one-GPU pods, on 5,000 nodes"""
    backlog = list(racked_nodes(scaled(5000, arguments.scale)))
    for number in range(9):
        backlog += gang(f"gang-{number}", scaled(1000, arguments.scale), gpus=1)
    return _drain(backlog, arguments, KUBE_SCHEDULER, CEILING)


def lone_pods(arguments):
    """10,000 one-GPU pods in no group, on 5,000 nodes"""
    backlog = list(racked_nodes(scaled(5000, arguments.scale)))
    backlog += (pod(f"pod-{each:05}", gpus=1) for each in range(scaled(10_000, arguments.scale)))
    return _drain(backlog, arguments, CEILING)


def anti_affinity(arguments):
    """4,000 pods in gangs of 8 with one member per host, on 5,000 nodes"""

    def rules(name):
        return {"affinity": clusters.one_per(clusters.HOST_LABEL, name)}

    return _drain(_gangs(500, 8, arguments, rules), arguments, KUBE_SCHEDULER)


def topology_spread(arguments):
    """4,000 pods in gangs of 8, each spread evenly over 4 zones, on 5,000 nodes"""

    def rules(name):
        rule = {"topologyKey": clusters.ZONE_LABEL, "labelSelector": clusters.members_of(name)}
        rule |= {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        return {"topologySpreadConstraints": [rule]}

    return _drain(_gangs(500, 8, arguments, rules), arguments, KUBE_SCHEDULER)


def tracing(arguments):
    """4,000 pods in gangs of 8, with tracing off, on, and on for one cycle in a hundred"""
    return _drain(_gangs(500, 8, arguments), arguments, TRACED, SAMPLED)


def rack_bound(arguments):
    """gangs-of-8 with each gang bound to a rack of 16 nodes, against the same unconstrained"""
    bound = _gangs(1250, 8, arguments, lambda _: {"group_spec": clusters.rack_bound()})
    # kube-scheduler reads no PodGroup, so it would be doing an easier job.
    entrants = {
        GANGLINE: (bound, GANGLINE),
        UNCONSTRAINED: (_gangs(1250, 8, arguments), GANGLINE),
    }
    return on_clusters(entrants, partial(_play, len(unbound_pods(bound))), arguments.repeats)


def queues(arguments):
    """gangs-of-8 spread over 200 queues, of which half borrow, against the same without Queues"""
    nodes, names = scaled(5000, arguments.scale), [f"team-{each:03}" for each in range(200)]

    def in_queue(gang_name):
        return {"labels": {"gangline.dev/queue": names[int(gang_name[-4:]) % len(names)]}}

    teams = [
        queue(name, gpus=number % 2 * nodes * 8 // 100, limit=nodes * 8, namespaces=["default"])
        for number, name in enumerate(names)
    ]
    backlog = _gangs(1250, 8, arguments, in_queue)
    entrants = {GANGLINE: ([*teams, *backlog], GANGLINE), NO_QUEUES: (backlog, GANGLINE)}
    return on_clusters(entrants, partial(_play, len(unbound_pods(backlog))), arguments.repeats)


def devices(arguments):
    """4,000 pods in gangs of 8, each with a claim for one device, on 1,000 nodes of 8 devices"""
    backlog = [device_class()]
    for name in map(clusters.node_name, range(scaled(1000, arguments.scale))):
        backlog += node(name, gpus=0), device_slice(name, [_gpu(name, i) for i in range(8)])
    large = f"device.capacity['{DRIVER}'].memory.compareTo(quantity('40Gi')) >= 0"
    backlog += _claiming_gangs(scaled(500, arguments.scale), [large])
    return _drain(backlog, arguments, KUBE_SCHEDULER)


def mig(arguments):
    """2,000 pods in gangs of 8, each with a partition of 1 to 3 sevenths, on 125 nodes of 8 GPUs"""
    backlog = [device_class()]
    for name in map(clusters.node_name, range(scaled(125, arguments.scale))):
        backlog += node(name, gpus=0), *mig_slices(name, 8)
    backlog += _claiming_gangs(scaled(250, arguments.scale), [*map(profile, ("1g", "2g", "3g"))])
    return _drain(backlog, arguments, KUBE_SCHEDULER, gates=["DRAPartitionableDevices"])


def _drain(manifests, arguments, *peers, gates=()):
    play = partial(_play, len(unbound_pods(manifests)))
    return on_cluster(manifests, [GANGLINE, *peers], play, arguments, gates)


def _play(pods, stage, start, progress):
    run = Run(stage, start, progress)
    run.until(lambda: run.bound >= pods and run.is_quiet())
    return run.figures()


def _gangs(count, size, arguments, settings=lambda name: {}):
    backlog = list(racked_nodes(scaled(5000, arguments.scale)))
    for number in range(scaled(count, arguments.scale)):
        name = f"gang-{number:04}"
        backlog += gang(name, size, gpus=1, **settings(name))
    return backlog


def _claiming_gangs(count, selectors):
    for number in range(count):
        group, *members = gang(f"gang-{number:04}", 8)
        yield group
        for member in members:
            name = member["metadata"]["name"]
            member["spec"]["resourceClaims"] = named(name)
            yield device_claim(name, request(where=selectors[number % len(selectors)]))
            yield member


def _gpu(node_name, index):
    # Real drivers publish a uuid, so no two devices are the same.
    attributes = {"uuid": f"{node_name}-{index}", "model": "a100"}
    return device(f"gpu-{index}", attributes, capacity=counters(memory="80Gi"))
