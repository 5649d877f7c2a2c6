"""Kubernetes' rules, written the slow and obvious way on manifests, and a brute-force search.

It shares no code with the engine. A placement is a list of (pod, node) pairs.
"""

from collections import Counter

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def name(manifest):
    return manifest["metadata"]["name"]


def labels(manifest):
    return manifest["metadata"].get("labels", {})


def requests(pod):
    asked = pod["spec"]["containers"][0]["resources"]["requests"]
    return Counter({"pods": 1, **{key: int(value.rstrip("Gi")) for key, value in asked.items()}})


def ports(pod):
    listed = pod["spec"]["containers"][0].get("ports", [])
    return [(port["hostPort"], port.get("hostIP", "")) for port in listed]


def terms(pod, kind):
    return pod["spec"].get("affinity", {}).get(kind, {}).get(REQUIRED, [])


def selects(rule, pod):
    return rule["labelSelector"]["matchLabels"].items() <= labels(pod).items()


def together(rule, node, other):
    key = rule["topologyKey"]
    return key in labels(node) and labels(node)[key] == labels(other).get(key)


def selected(pod, node):
    return pod["spec"].get("nodeSelector", {}).items() <= labels(node).items()


def has_room(pod, node, placed):
    neighbours = [other for other, at in placed if at is node]
    used = sum(map(requests, neighbours), requests(pod))
    room = node["status"]["allocatable"]
    if any(used[key] > int(room.get(key, "0").rstrip("Gi")) for key in requests(pod)):
        return False
    return not any(
        port == theirs and (address == their_address or "" in (address, their_address))
        for port, address in ports(pod)
        for other in neighbours
        for theirs, their_address in ports(other)
    )


def affinity_holds(pod, node, placed):
    for other, at in placed:
        for holder, target in ((pod, other), (other, pod)):
            for term in terms(holder, "podAntiAffinity"):
                if selects(term, target) and together(term, node, at):
                    return False
    wanted = terms(pod, "podAffinity")
    if not all(term["topologyKey"] in labels(node) for term in wanted):
        return False
    company = [at for other, at in placed if all(selects(term, other) for term in wanted)]
    if all(any(together(term, node, at) for at in company) for term in wanted):
        return True
    nobody = not any(term["topologyKey"] in labels(at) for term in wanted for at in company)
    return nobody and all(selects(term, pod) for term in wanted)


def spread_holds(pod, node, nodes, placed):
    rules = pod["spec"].get("topologySpreadConstraints", [])
    counting = [
        each
        for each in nodes
        if selected(pod, each) and all(rule["topologyKey"] in labels(each) for rule in rules)
    ]
    for rule in rules:
        key = rule["topologyKey"]
        if key not in labels(node):
            return False
        counts = Counter({labels(each)[key]: 0 for each in counting})
        counts.update(labels(at)[key] for p, at in placed if at in counting and selects(rule, p))
        floor = min(counts.values()) if len(counts) >= rule.get("minDomains", 1) else 0
        if counts[labels(node)[key]] + selects(rule, pod) - floor > rule["maxSkew"]:
            return False
    return True


def fits(pod, node, nodes, placed):
    return (
        selected(pod, node)
        and has_room(pod, node, placed)
        and affinity_holds(pod, node, placed)
        and spread_holds(pod, node, nodes, placed)
    )


def reachable(pods, nodes, running):
    """Every set of placements that some order allows, as a node's index or None for each pod."""
    start = (None,) * len(pods)
    seen, frontier = {start}, [start]
    while frontier:
        state = frontier.pop()
        placed = running + [
            (p, nodes[at]) for p, at in zip(pods, state, strict=True) if at is not None
        ]
        for index, pod in enumerate(pods):
            for at, node in enumerate(nodes) if state[index] is None else ():
                after = (*state[:index], at, *state[index + 1 :])
                if after not in seen and fits(pod, node, nodes, placed):
                    seen.add(after)
                    frontier.append(after)
    return seen


def as_state(outcome, pods, nodes):
    names = [name(node) for node in nodes]
    chosen = [outcome.bindings.get(f"default/{name(pod)}") for pod in pods]
    return tuple(None if node is None else names.index(node) for node in chosen)


def size(state):
    return sum(at is not None for at in state)
