"""The workloads. To add one, write a function and mark it with `@workload`.

It takes the scale and the `schedulerName` for its pods, and yields everything that exists before
the scheduler starts. A run ends when all of its unbound pods are bound. Its name, with dashes, is
the workload's, and its docstring describes the full size.
"""

from gangline.testing import gang, node

WORKLOADS = {}

RACK_LABEL = "example.com/rack"
RACK_SIZE = 16
DRIVER = "gpu.example.com"


def workload(build):
    WORKLOADS[build.__name__.replace("_", "-")] = build
    return build


def scaled(count, scale):
    return max(1, round(count * scale))


def racked_nodes(count):
    for number in range(count):
        yield node(f"node-{number:05}", labels={RACK_LABEL: f"rack-{number // RACK_SIZE:04}"})


def dra_object(kind, name, **spec):
    metadata = {"name": name}
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def gpu_device(node_name, index):
    # Real drivers publish a uuid, so no two devices share a cached verdict.
    attributes = {"uuid": {"string": f"{node_name}-{index}"}, "model": {"string": "a100"}}
    capacity = {"memory": {"value": "80Gi"}}
    return {"name": f"gpu-{index}", "attributes": attributes, "capacity": capacity}


def backlog_of_gangs(scale, scheduler, **group_spec):
    yield from racked_nodes(scaled(5000, scale))
    for number in range(scaled(10_000 // 8, scale)):
        yield from gang(f"gang-{number:04}", 8, group_spec=group_spec, gpus=1, scheduler=scheduler)


@workload
def gangs_of_8(scale, scheduler):
    """10,000 one-GPU pods in gangs of 8, on 5,000 nodes"""
    return backlog_of_gangs(scale, scheduler)


@workload
def rack_bound(scale, scheduler):
    """gangs-of-8 with each gang bound to a rack of 16 nodes, against the same unconstrained"""
    constraints = {"topology": [{"key": RACK_LABEL}]}
    return backlog_of_gangs(scale, scheduler, schedulingConstraints=constraints)


@workload
def devices(scale, scheduler):
    """4,000 pods in gangs of 8, each with a claim for one device, on 500 nodes of 8 devices"""
    selector = {"cel": {"expression": f"device.driver == '{DRIVER}'"}}
    yield dra_object("DeviceClass", "gpu", selectors=[selector])
    for number in range(scaled(500, scale)):
        name = f"node-{number:05}"
        yield node(name, gpus=0)
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        gpus = [gpu_device(name, index) for index in range(8)]
        yield dra_object(
            "ResourceSlice", name, driver=DRIVER, nodeName=name, pool=pool, devices=gpus
        )

    memory = f"device.capacity['{DRIVER}'].memory.compareTo(quantity('40Gi')) >= 0"
    ask = {"deviceClassName": "gpu", "selectors": [{"cel": {"expression": memory}}]}
    for number in range(scaled(500, scale)):
        group, *members = gang(f"gang-{number:04}", 8, scheduler=scheduler)
        yield group
        for member in members:
            name = member["metadata"]["name"]
            member["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
            requests = [{"name": "gpu", "exactly": ask}]
            yield dra_object("ResourceClaim", name, devices={"requests": requests})
            yield member


# These are compared with Gangline on another workload, and not with kube-scheduler.
BASELINES = {rack_bound: gangs_of_8}
