"""On small random trees the verdict, and the domains spanned, equal those of brute force."""

import os
import random
from dataclasses import dataclass, field

from gangline.testing import composite, node, pod, pod_group, simulate
from tests.engine.placement import oracle

SEEDS = range(int(os.environ.get("GANGLINE_SEEDS", "200")))
KEYS = ["block", "rack", "kubernetes.io/hostname"]


@dataclass
class Tree:
    name: str
    depth: int
    path: list
    levels: list
    minimum: int = 1
    children: list = field(default_factory=list)
    pods: list = field(default_factory=list)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def all_pods(self):
        return [each for tree in self.walk() for each in tree.pods]


def random_tree(rng, name, depth, above, budget):
    narrower = KEYS[KEYS.index(above[-1][0]) + 1 :] if above else KEYS
    keys = [key for key in narrower if rng.random() < 0.45]
    if above and rng.random() < 0.25:
        # Repeating the widest level frees the group from those that are only preferred inside it.
        keys.insert(0, above[0][0])
        above = above[:1] + [(key, hard) for key, hard in above[1:] if hard]
    levels = [(key, rng.random() < 0.5) for key in keys]
    tree = Tree(name, depth, above, levels)
    if budget > 1 and depth < 3 and rng.random() < 0.6:
        first = rng.randint(1, budget - 1)
        path = above + levels
        for suffix, share in (("a", first), ("b", budget - first)):
            tree.children.append(random_tree(rng, name + suffix, depth + 1, path, share))
        tree.minimum = rng.choice([1, 2, 2, 2])
    else:
        sizes = rng.choices([2, 3, 4, 8], k=2)
        tree.pods = [pod(f"{name}-{i}", group=name, gpus=rng.choice(sizes)) for i in range(budget)]
        tree.minimum = rng.choice([budget, budget, rng.randint(1, budget)])
    return tree


def manifests_of(tree, parent=None):
    topology = [{"key": k, "mode": "Required" if hard else "Preferred"} for k, hard in tree.levels]
    spec = {"schedulingConstraints": {"topology": topology}}
    spec |= {"parentCompositePodGroupName": parent} if parent else {}
    yield (composite if tree.children else pod_group)(tree.name, tree.minimum, **spec)
    yield from tree.pods
    for child in tree.children:
        yield from manifests_of(child, tree.name)


def spanned(tree, level, where):
    keys = [key for key, _ in tree.path + tree.levels[: level + 1]]
    at = [where[oracle.name(each)] for each in tree.all_pods() if oracle.name(each) in where]
    return len({tuple(oracle.labels(each)[key] for key in keys) for each in at})


def started(tree, where):
    """Whether the tree has its minimum, keeps its required levels, and has no partial child."""
    begun = [t for t in tree.children if any(oracle.name(p) in where for p in t.all_pods())]
    have = len(begun) + sum(oracle.name(each) in where for each in tree.pods)
    return (
        have >= tree.minimum
        and all(started(child, where) for child in begun)
        and all(spanned(tree, i, where) == 1 for i, (_, hard) in enumerate(tree.levels) if hard)
    )


def quality(root, where):
    spans = {}
    for tree in root.walk():
        last_required = max((i for i, (_, hard) in enumerate(tree.levels) if hard), default=-1)
        for position, level in enumerate(range(last_required + 1, len(tree.levels))):
            tier = (tree.depth, position)
            spans[tier] = spans.get(tier, 0) + spanned(tree, level, where)
    return (-len(where), *(count for _, count in sorted(spans.items())))


def head_counts(root, where):
    return [sum(oracle.name(each) in where for each in tree.pods) for tree in root.walk()]


def test_trees_start_when_they_can_and_in_the_fewest_domains():
    verdicts = set()
    for seed in SEEDS:
        rng = random.Random(seed)
        nodes = [
            node(
                f"n{number}",
                gpus=rng.choice([4, 6, 8, 8]),
                labels={"block": rng.choice("AB"), "rack": rng.choice("rs")},
            )
            for number in range(rng.randint(3, 4))
        ]
        root = random_tree(rng, "t", 1, [], rng.randint(2, 5))
        pods = root.all_pods()

        def where(state, pods=pods, nodes=nodes):
            pairs = zip(pods, state, strict=True)
            return {oracle.name(each): nodes[at] for each, at in pairs if at is not None}

        possible = oracle.reachable(pods, nodes, [])
        valid = [each for each in map(where, possible) if started(root, each)]
        outcome = simulate([*nodes, *manifests_of(root)])
        state = oracle.as_state(outcome, pods, nodes)

        assert state in possible, f"seed {seed} overfilled a node"
        assert set(outcome.reasons.values()) <= {"Unschedulable"}, f"seed {seed}"
        if valid:
            assert started(root, where(state)), f"seed {seed} did not start"
            assert oracle.size(state) == max(map(len, valid)), f"seed {seed} fell short"
            # Which of its optional children a composite starts is not decided by their spans.
            rivals = (x for x in valid if head_counts(root, x) == head_counts(root, where(state)))
            best = min(quality(root, each) for each in rivals)
            assert quality(root, where(state)) == best, f"seed {seed}"
        else:
            assert not outcome.bindings, f"seed {seed} is partial"
        verdicts.add(bool(valid))
    assert verdicts == {True, False}
