"""Random cases for the rules that look at other pods."""

from e2e.differential.case import REQUIRED
from gangline.testing import pod

_LEVELS = ["host", "rack", "zone"]
_ANY_TEAM = {"matchExpressions": [{"key": "team", "operator": "Exists"}]}
_NO_TEAM = {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]}


def pod_affinity(case):
    namespaces = _neighbourhood(case)
    for _ in case.repeat(0, 5):
        _add_neighbour(case, namespaces)
    _add_probe(case, affinity=_affinity(case, "podAffinity", namespaces))


def pod_anti_affinity(case):
    namespaces = _neighbourhood(case)
    for _ in case.repeat(2, 5):
        _add_neighbour(case, namespaces)
    _add_probe(case, affinity=_affinity(case, "podAntiAffinity", namespaces))


def running_anti_affinity(case):
    namespaces = _neighbourhood(case)
    for _ in case.repeat(2, 4):
        affinity = _affinity(case, "podAntiAffinity", namespaces, _NO_TEAM)
        _add_neighbour(case, namespaces, affinity=affinity)
    _add_probe(case)


def excluded_namespace(case):
    """The probe shuns the pods of namespaces without a team. Its one neighbour's has a team.

    kube-scheduler 1.34 refuses it: in the terms of the pod being placed, a selector that passes a
    namespace without labels passes every namespace. So random cases give those to running pods.
    """
    target = case.add_node(labels={case.key("host"): "0"})
    namespace = case.add_namespace(f"{case.name}-other", team="red")
    case.add(pod("neighbour", node=target, namespace=namespace))
    term = {"topologyKey": case.key("host"), "labelSelector": {}, "namespaceSelector": _NO_TEAM}
    case.add_probe(affinity={"podAntiAffinity": {REQUIRED: [term]}})


def topology_spread(case):
    for number in case.repeat(2, 4):
        effect = case.pick("NoSchedule", "NoExecute", "PreferNoSchedule")
        taint = case.maybe(0.4 if number else 0, taints=[{"key": "kept", "effect": effect}])
        pool = {"pool": case.pick("ours", "theirs") if number else "ours"}
        case.add_node(labels=_topology(case, number) | pool, **taint)
    elsewhere = case.add_namespace(f"{case.name}-other")
    # The target is the likeliest to be crowded, or it would seldom be refused.
    for at in [case.nodes[0]] * case.pick(1, 1, 2) + case.some(case.nodes * 2, 0, 4):
        labels = _labels(case) | case.maybe(0.7, app="x")
        case.add_running(at, elsewhere if case.chance(0.1) else None, labels=labels)
    _add_probe(
        case,
        topologySpreadConstraints=[_spread(case, level) for level in case.some(_LEVELS, 1, 2)],
        **case.maybe(0.4, nodeSelector={"pool": "ours"}),
        **case.maybe(0.3, tolerations=[{"key": "kept", "operator": "Exists"}]),
    )


def _spread(case, level):
    rule = {"topologyKey": case.key(level), "maxSkew": case.pick(1, 1, 1, 2)}
    rule |= _selecting(case, "matchLabelKeys")
    rule |= case.maybe(
        0.5,
        nodeAffinityPolicy=case.pick("Honor", "Ignore"),
        nodeTaintsPolicy=case.pick("Honor", "Honor", "Ignore"),
    )
    if case.chance(0.1):
        return rule | {"whenUnsatisfiable": "ScheduleAnyway"}
    rule |= case.maybe(0.3, minDomains=case.pick(1, 2, 3, 4))
    return rule | {"whenUnsatisfiable": "DoNotSchedule"}


def _neighbourhood(case):
    """Adds nodes and namespaces, and returns the latter with the probe's first."""
    for number in case.repeat(2, 3):
        case.add_node(labels=_topology(case, number))
    return [case.name, case.add_namespace(f"{case.name}-other", team=case.pick("red", "blue"))]


def _topology(case, number):
    levels = case.maybe(0.9, host=str(number), rack=case.pick("", "r"), zone=case.pick(*"zzy"))
    return {case.key(level): value for level, value in levels.items()}


def _add_neighbour(case, namespaces, **spec):
    at, namespace = case.pick(case.nodes[0], *case.nodes), case.pick(case.name, *namespaces)
    case.add_running(at, namespace, labels=_labels(case), **_relabelling(case), **spec)


def _add_probe(case, **spec):
    case.add_probe(labels=_labels(case), **_relabelling(case), **spec)


def _labels(case):
    return case.maybe(0.85, app=case.pick(*"xxy"), release=case.pick("old", "new"))


def _relabelling(case):
    return case.maybe(0.2, relabel={"release": case.pick("old", "new")})


def _affinity(case, kind, namespaces, by_team=_ANY_TEAM):
    terms = [_term(case, namespaces, by_team) for _ in range(case.pick(1, 1, 2))]
    return {kind: {REQUIRED: terms}}


def _term(case, namespaces, by_team):
    by_label = case.pick(
        {},
        {"matchLabels": {"team": "red"}},
        by_team,
        {"matchLabels": {"kubernetes.io/metadata.name": case.pick(*namespaces)}},
    )
    return {
        "topologyKey": case.key(case.pick(*_LEVELS)),
        **_selecting(case, case.pick("matchLabelKeys", "mismatchLabelKeys")),
        **case.maybe(0.3, namespaces=case.some(namespaces, 1, 2), namespaceSelector=by_label),
    }


def _selecting(case, keys_field):
    if case.chance(0.05):
        return {}
    selector = case.pick(
        *[{"matchLabels": {"app": "x"}}] * 4,
        {},
        {"matchExpressions": [{"key": "app", "operator": "In", "values": ["x", "y"]}]},
        {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["y"]}]},
        {"matchExpressions": [{"key": "app", "operator": case.pick("Exists", "DoesNotExist")}]},
    )
    return {"labelSelector": selector, **case.maybe(0.35, **{keys_field: ["release"]})}
