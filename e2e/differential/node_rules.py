"""Random cases for the rules that look at one node."""

from e2e.differential.case import REQUIRED
from gangline.testing import GPU

_AMOUNTS = {
    "cpu": ["0", "500m", "1", "1001m", "1.5", "2"],
    "memory": ["0", "512Mi", "1G", "1Gi", "1.5Gi", "2e9"],
    "ephemeral-storage": ["1Gi", "2Gi"],
    GPU: ["1", "2"],
}
_CORDON = "node.kubernetes.io/unschedulable"
_EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")


def resources(case):
    extra = {"ephemeral-storage": "4Gi", "hugepages-2Mi": "4Mi"}
    room = {"cpu": case.pick("3", "4", "6"), "memory": case.pick("4G", "4Gi", "6Gi")}
    target = case.add_node(extra, gpus=case.pick(0, 3, 4, 4), pods=case.pick(1, 9, 9, 9), **room)
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "sandbox"}
    overhead = {"podFixed": {"cpu": case.pick("1m", "1"), "memory": case.pick("1", "1Gi")}}
    case.add(runtime | {"metadata": {"name": case.name}, "overhead": overhead})
    for _ in case.repeat(0, 1):
        case.add_running(target, **_sized(case))
    case.add_probe(**_sized(case))


def _sized(case):
    spec = case.maybe(0.3, runtimeClassName=case.name)
    if case.chance(0.15):
        whole = {"cpu": case.pick("2", "4"), **case.maybe(0.5, memory="4Gi")}
        bare = [{"name": "main", "image": "pause"}]
        return spec | {"containers": bare, "resources": {case.pick("requests", "limits"): whole}}
    spec["containers"] = [_container(case, f"main-{number}") for number in case.repeat(1, 2)]
    spec["initContainers"] = [
        _container(case, f"init-{number}") | case.maybe(0.5, restartPolicy="Always")
        for number in case.repeat(0, 3)
    ]
    return spec


def _container(case, name):
    asked = {"requests": {}, "limits": {}}
    for resource, amounts in _AMOUNTS.items():
        if case.chance(0.6 if resource in ("cpu", "memory") else 0.15):
            field = "limits" if resource == GPU or case.chance(0.2) else "requests"
            asked[field][resource] = case.pick(*amounts)
    if "cpu" in asked["requests"] and case.chance(0.15):
        asked["limits"]["hugepages-2Mi"] = case.pick("2Mi", "4Mi")
    return {"name": name, "image": "pause", "resources": asked}


def taints(case):
    kinds = [(key, effect) for key in "ab" for effect in _EFFECTS]
    case.add_node(
        taints=[
            {"key": key, "effect": effect, "value": case.pick("", "x", "y")}
            for key, effect in case.some(kinds, 1, 2)
        ]
    )
    case.add_probe(tolerations=[_toleration(case, "a", "b") for _ in case.repeat(0, 3)])


def cordons(case):
    taint = {"key": _CORDON, "effect": "NoSchedule"}
    case.add_node(unschedulable=case.chance(0.85), **case.maybe(0.3, taints=[taint]))
    case.add_probe(tolerations=[_toleration(case, _CORDON, "a") for _ in case.repeat(0, 3)])


def _toleration(case, *keys):
    effect = case.maybe(0.6, effect=case.pick(*_EFFECTS))
    if case.chance(0.15):
        return {"operator": "Exists", **effect}
    equal = {"value": case.pick("", "x", "y"), **case.maybe(0.5, operator="Equal")}
    return {"key": case.pick(*keys), **case.pick(equal, {"operator": "Exists"}), **effect}


def node_affinity(case):
    case.add_node(labels=case.maybe(0.8, a=_value(case), b=_value(case)))
    case.add_node()
    terms = [_node_term(case) for _ in case.repeat(1, 2)]
    case.add_probe(
        **case.maybe(0.9, affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}),
        **case.maybe(0.2, nodeSelector={case.pick("a", "b"): _value(case)}),
    )


def _value(case):
    return case.pick("", "x", "1", "02", "10")


def _node_term(case):
    by_name = {"key": "metadata.name", "operator": case.pick("In", "NotIn")}
    return {
        **case.maybe(0.85, matchExpressions=[_expression(case) for _ in case.repeat(1, 2)]),
        **case.maybe(0.25, matchFields=[by_name | {"values": [case.pick(*case.nodes)]}]),
    }


def _expression(case):
    operator = case.pick("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
    expression = {"key": case.pick("a", "b"), "operator": operator}
    if operator in ("In", "NotIn"):
        return expression | {"values": [_value(case) for _ in case.repeat(1, 3)]}
    if operator in ("Gt", "Lt"):
        return expression | {"values": [case.pick("0", "2", "9", "10", "x")]}
    return expression


def host_ports(case):
    target = case.add_node()
    for _ in case.repeat(1, 3):
        case.add_running(target, **_listening(case))
    case.add_probe(**_listening(case))


def _listening(case):
    host_network = case.chance(0.2)

    def container(name, number):
        address = case.pick("0.0.0.0", "192.0.2.1", "192.0.2.2", "::")
        port = {"containerPort": number, **case.maybe(0.7, hostIP=address)}
        port |= case.maybe(0.3, protocol=case.pick("TCP", "UDP", "SCTP"))
        port |= case.maybe(0.2 if host_network else 0.9, hostPort=number)
        return {"name": name, "image": "pause", "ports": [port]}

    main, other = case.pick((80, 81), (80, 81), (81, 80))
    init = container("init", other) | case.maybe(0.6, restartPolicy="Always")
    spec = {"hostNetwork": host_network, "containers": [container("main", main)]}
    return spec | case.maybe(0.6, initContainers=[init])
