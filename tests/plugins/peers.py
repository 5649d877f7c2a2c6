"""A cluster of three zones, and short ways to write rules about other pods."""

from gangline.testing import node, pod, simulate

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
ZONES = {"a1": "a", "a2": "a", "b1": "b", "b2": "b", "c1": "c", "bare": None}
ZONED = {"a1", "a2", "b1", "b2", "c1"}
EVERY_NODE = set(ZONES)


def nodes(**settings):
    """Each keyword is a node's name, with further arguments for `node`."""
    return [
        node(name, labels={"zone": zone} if zone else {}, **settings.get(name, {}))
        for name, zone in ZONES.items()
    ]


def term(key="zone", app="db", **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def spread(key="zone", app="db", **fields):
    return term(key, app, **{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **fields})


def running(*places, app="db", labels=None, **fields):
    """A pod on each of these nodes."""
    labels = {"app": app, **(labels or {})}
    stem = "-".join(labels.values())
    return [
        pod(f"{stem}-{place}-{number}", node=place, labels=labels, **fields)
        for number, place in enumerate(places)
    ]


def terminating(pods):
    for each in pods:
        each["metadata"]["deletionTimestamp"] = "2025-01-01T00:00:00Z"
    return pods


def finished(pods):
    return [each | {"status": {"phase": "Succeeded"}} for each in pods]


def allowed_nodes(probe, others=(), **settings):
    """The nodes that would take the probe.

    Each in turn is the only one with a GPU, since a node selector would change what is spread over.
    """
    probe["spec"]["containers"] = pod("", gpus=1)["spec"]["containers"]
    allowed = set()
    for target in ZONES:
        cluster = {name: {**settings.get(name, {}), "gpus": int(name == target)} for name in ZONES}
        outcome = simulate([*nodes(**cluster), *others, probe])
        assert set(outcome.reasons.values()) <= {"Unschedulable"}, outcome.pending
        allowed.update(outcome.bindings.values())
    return allowed


def chosen_node(probe, others=(), **settings):
    (chosen,) = simulate([*nodes(**settings), *others, probe]).bindings.values()
    return chosen
