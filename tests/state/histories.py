"""Random changes to a small cluster, and a view of the state that does not depend on rows."""

from gangline.model.selectors import PodSelector, equal_to
from gangline.testing import GPU, node, pod, pod_group

NODES = [f"n{index}" for index in range(5)]
GROUPS = ["g", "h", "i"]
RESOURCES = ("cpu", "memory", "pods", GPU)
_TAINT = {"key": "reserved", "effect": "NoSchedule"}
_RED = (PodSelector(equal_to({"team": "red"}), frozenset({"default"})),)


def change_something(driver, rng):
    changes = [_set_node, _set_group, _add_pod, _add_foreign_pod, _change_pod, _delete]
    rng.choices(changes, [3, 2, 8, 1, 3, 3])[0](driver, rng)


def snapshot(cluster):
    nodes = cluster.nodes
    zones = nodes.label("zone")
    return {
        name: {
            "node": nodes.get(row),
            "present": nodes.present[row],
            "cordoned": nodes.cordoned[row],
            "taints": [taint for taint, tainted in nodes.taints.items() if tainted[row]],
            "zone": zones.values[zones.ids[row]] if zones.present[row] else None,
            "allocatable": [nodes.allocatable(resource)[row] for resource in RESOURCES],
            "free": [cluster.free(resource)[row] for resource in RESOURCES],
            "pods": {each.key: each for each in cluster.pods_on(row)},
            "red": (cluster.count(_RED)[row], cluster.count(_RED, terminating=False)[row]),
        }
        for name in NODES
        if (row := nodes.row(name)) is not None
    }


def _set_node(driver, rng):
    manifest = node(
        rng.choice(NODES),
        cpu=rng.choice(["4", "8", "16"]),
        gpus=rng.choice([0, 4, 8]),
        pods=rng.choice([3, 110]),
        labels=rng.choice([{}, {"zone": "east"}, {"zone": "west"}]),
        taints=[_TAINT] if rng.random() < 0.15 else [],
        unschedulable=rng.random() < 0.1,
    )
    driver.apply(manifest)


def _set_group(driver, rng):
    driver.apply(pod_group(rng.choice(GROUPS), rng.choice([None, 2, 3, 4])))


def _add_pod(driver, rng, **options):
    options = {"group": rng.choice([None, *GROUPS])} | options
    rare = {
        "nodeSelector": {"zone": "east"},
        "tolerations": [{"operator": "Exists"}],
        "schedulingGates": [{"name": "a"}],
    }
    options |= {field: value for field, value in rare.items() if rng.random() < 0.1}
    # Few names, so that some come back with a new uid and no deletion in between.
    manifest = pod(
        f"p{rng.randrange(40)}",
        cpu=rng.choice(["1", "3"]),
        gpus=rng.choice([0, 2, 3]),
        labels={"team": rng.choice(["red", "blue"])},
        **options,
    )
    driver.objects.pop(("Pod", manifest["metadata"]["name"]), None)
    driver.apply(manifest)


def _add_foreign_pod(driver, rng):
    _add_pod(driver, rng, group=None, node=rng.choice(NODES), scheduler="other")


def _change_pod(driver, rng):
    if names := [name for kind, name in driver.objects if kind == "Pod"]:
        name = rng.choice(names)
        labels = driver.objects["Pod", name]["metadata"]["labels"]
        changes = [
            {"status": {"phase": rng.choice(["Succeeded", "Failed"])}},
            {"metadata": {"deletionTimestamp": "1970-01-01T00:00:00Z"}},
            {"metadata": {"labels": labels | {"team": "red"}}},
            {"spec": {"schedulingGates": []}},
            {"spec": {"containers": pod(name, cpu="2")["spec"]["containers"]}},
        ]
        driver.change("Pod", name, **rng.choice(changes))


def _delete(driver, rng):
    if driver.objects:
        driver.delete(*rng.choice(list(driver.objects)))
