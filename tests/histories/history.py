"""A history as data: a cluster, and what is done to it when. Its `repr` is Python."""

import random
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

NODE_GPUS = 4
RIVAL = "default-scheduler"


class _Brief:
    def __repr__(self):
        values = ((each, getattr(self, each.name)) for each in fields(self))
        shown = (f"{each.name}={value!r}" for each, value in values if value != each.default)
        return f"{type(self).__name__}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class Work(_Brief):
    """Some pods, and the controller that keeps them in being."""

    name: str
    gpus: tuple[int, ...]
    """It has an entry for each pod."""
    priority: int = 0
    minimum: int | None = None
    """None makes lone pods, and 0 a basic group."""
    dialect: str = "ours"
    """A `job` is Indexed, and fails if one of its pods is deleted. A `led` one is a replica of a
    LeaderWorkerSet, whose workers are made once their leader runs."""
    stated: int | None = None
    """The priority in the group's own spec."""
    head_priority: int | None = None
    """That of its first pod, if it differs from the others'."""
    rack_bound: bool = False
    whole: bool = False
    preempts: bool = True
    scheduler: str = "gangline"
    grace: int = 1
    recreated: bool = True
    volume_after: float | None = None
    """How long its volume takes to be provisioned. None if it has none."""
    movable: bool = False
    release_after: int | None = None
    queue: str = ""
    """It counts only in a history that has queues."""


class Queue(NamedTuple):
    name: str
    guarantee: int
    limit: int | None = None


class Step(NamedTuple):
    at: float
    action: str
    """The name of a method of `Run`."""
    arguments: tuple = ()

    def __repr__(self):
        return f"Step({self.at}, {self.action!r}, {self.arguments})"


@dataclass(frozen=True, repr=False)
class History(_Brief):
    steps: tuple[Step, ...]
    seed: int = 0
    """It decides the delays, and which writes go astray."""
    nodes: int = 2
    """Each rack has two."""
    lag: float = 0.01
    cycle_seconds: float = 0.0003
    strict: bool = False
    own_victims: bool = False
    holds: bool = False
    taints: bool = False
    quiet_seconds: float = 0
    """How long it goes on with fixed demand once it has settled."""
    overruns: float = 0
    """The chance that the slice of time is over, whenever the engine looks at it."""
    warm: bool = False
    """Whether a restart hands over to a standby that has been watching."""
    queues: tuple[Queue, ...] = ()
    dra_every: int = 0
    """A node whose number is a multiple of this has a DRA driver, and no device plugin."""

    @property
    def works(self):
        return [step.arguments[0] for step in self.steps if step.action in ("submit", "run")]


def generate(seed):
    """Of 16 histories, two have team queues, two Jobs and moves, one leaders and one DRA."""
    kinds = {3: shared, 11: shared, 5: long_lived, 13: long_lived, 7: led, 9: with_dra}
    return kinds.get(seed % 16, _unshared)(seed)


def with_dra(seed):
    rng = random.Random(f"devices {seed}")
    kind = rng.choice([_unshared, _unshared, _unshared, shared, long_lived, led])
    return replace(kind(seed), dra_every=rng.choice([1, 1, 2]))


def led(seed):
    history, rng = _unshared(seed), random.Random(f"leaders {seed}")

    def changed(work):
        if not (work.minimum and work.volume_after is None and rng.random() < 0.7):
            return work
        size, plain = len(work.gpus), {"stated": None, "head_priority": None, "recreated": True}
        return replace(work, dialect="led", gpus=work.gpus[:1] * size, minimum=size, **plain)

    return _with_works(history, changed)


def long_lived(seed):
    history, rng = _unshared(seed), random.Random(f"jobs {seed}")

    def changed(work):
        if work.scheduler == RIVAL:
            return work
        if work.minimum and rng.random() < 0.6:
            plain = {"minimum": len(work.gpus), "stated": None, "recreated": True}
            work = replace(work, dialect="job", whole=True, **plain)
        after = rng.choice([None, 3, 600]) if work.minimum else None
        return replace(work, movable=rng.random() < 0.7, release_after=after)

    history = _with_works(history, changed)
    if rng.random() < 0.2:
        reverting = Step(0, "revert_suspensions", (rng.choice([0.3, 2]),))
        return replace(history, steps=(reverting, *history.steps))
    return history


def shared(seed):
    history, rng = _unshared(seed), random.Random(f"queues {seed}")
    queues, room = [], history.nodes * NODE_GPUS
    for name in "abc"[: rng.choice([2, 2, 3])]:
        guarantee = min(room, rng.choice([0, 0, 2, 4, 4, 8, room]))
        room -= guarantee
        queues.append(Queue(name, guarantee, rng.choice([None, None, None, guarantee + 4])))

    history = _with_works(history, lambda work: replace(work, queue=rng.choice(queues).name))
    return replace(history, queues=tuple(queues))


def _with_works(history, changed):
    steps = (
        x._replace(arguments=(changed(*x.arguments),)) if x.action in ("submit", "run") else x
        for x in history.steps
    )
    return replace(history, steps=tuple(steps))


def _unshared(seed):
    """Each history has only some of the features, so that those few meet each other often."""
    rng = random.Random(seed)
    features = {name for name, share in _FEATURES.items() if rng.random() < share}
    nodes = rng.choice([1, 2, 2, 3, 4, 4, 6])
    steps, works, at, room = [], [], 0.0, nodes * NODE_GPUS
    # It starts nearly full, because an empty cluster has nothing to decide.
    while room > rng.choice([0, 0, 2]) and len(works) < 5:
        work = _work(rng, f"w{len(works)}", features, [0, 0, 0, 100, 1000])
        room -= sum(work.gpus)
        works.append(work)
        steps.append(Step(0, "run", (work,)))
        if "budgets" in features and rng.random() < 0.6:
            steps.append(Step(0, "budget", (work.name, rng.choice([0, 1, 1, 2]))))
    if "refusals" in features:
        steps.append(Step(0, "refuse_node", (rng.randrange(nodes),)))
    if "protection" in features:
        steps.append(Step(0, "protect", (rng.choice(works).name,)))
    if "solver" in features:
        steps.append(Step(0, "slow_solver", (rng.choice([0.3, 1.5, 5]),)))
    for _ in range(rng.choice([2, 3, 3, 4, 5, 6, 8, 14])):
        at = round(at + rng.choice([0, 0.02, 0.1, 0.5, 1, 1, 3]), 2)
        if rng.random() < 0.45 or not at:
            works.append(_work(rng, f"w{len(works)}", features, [0, 100, 100, 500, 500, 1000]))
            steps.append(Step(at, "submit", (works[-1],)))
        else:
            steps.append(Step(at, *_event(rng, features, rng.choice(works), rng.randrange(nodes))))
    return History(
        tuple(steps),
        seed,
        nodes,
        lag=rng.choice([0.01, 0.01, 0.1, 0.5]),
        cycle_seconds=rng.choice([0.0003, 0.0003, 0.01]),
        strict="budgets" in features and rng.random() < 0.8,
        own_victims="rival" in features and rng.random() < 0.3,
        holds="holds" in features,
        taints="rival" in features and rng.random() < 0.3,
        quiet_seconds=2000 if "rival" in features and rng.random() < 0.01 else 0,
        overruns=rng.choice([0, 0, 0, 0, 0, 0, 0.05, 0.5]),
        warm="restarts" in features and rng.random() < 0.6,
    )


_FEATURES = {
    "budgets": 0.3,
    "dialects": 0.15,
    "holds": 0.25,
    "mixed": 0.15,
    "nodes": 0.25,
    "outages": 0.15,
    "priorities": 0.2,
    "protection": 0.1,
    "racks": 0.4,
    "refusals": 0.1,
    "restarts": 0.15,
    "rival": 0.2,
    "solver": 0.15,
    "volumes": 0.04,
    "writes": 0.15,
}


def _work(rng, name, features, priorities):
    def sometimes(feature, share=0.5):
        return feature in features and rng.random() < share

    size, priority = rng.choice([1, 1, 2, 2, 2, 3, 4]), rng.choice(priorities)
    gpus = (rng.choice([1, 2, 2, 4, 4]),) * size
    common = {"grace": rng.choice([0, 1, 3, 8]), "recreated": rng.random() < 0.7}
    if sometimes("rival") and priority < 500:
        return Work(name, gpus, priority, scheduler=RIVAL, **common)
    common["preempts"] = rng.random() < 0.85
    if rng.random() < 0.3:
        return Work(name, gpus, priority, **common)
    dialect = rng.choice(["native", "volcano"]) if sometimes("dialects") else "ours"
    minimum = rng.choice([size, size, size, size, max(1, size - 1), 0])
    if dialect == "volcano":
        return Work(name, gpus, priority, size, dialect, **common)
    return Work(
        name,
        tuple(rng.randint(1, 3) for _ in gpus) if sometimes("mixed") else gpus,
        priority,
        minimum,
        dialect,
        stated=rng.choice([0, 100, 1000]) if sometimes("priorities") else None,
        head_priority=1000 if sometimes("priorities") else None,
        rack_bound=sometimes("racks", 0.7) and minimum > 0,
        whole=minimum > 0 and rng.random() < 0.3,
        volume_after=rng.choice([1, 1e6]) if sometimes("volumes") else None,
        **common,
    )


def _event(rng, features, work, node):
    seconds = rng.choice([0.5, 2, 6, 20])
    kind = rng.choice(["pods", "budgets", "budgets", "ours", "native", "composites"])
    by_feature = {
        "budgets": [("budget", (work.name, rng.choice([0, 1])))],
        "nodes": [(each, (node,)) for each in ("cordon", "uncordon", "kill_node", "add_node")],
        "outages": [
            ("outage", (seconds, rng.random() < 0.6)),
            ("outage", (seconds, True)),
            ("break_kind", (kind, seconds)),
            ("starting_server", ()),
            ("delete_composite_crd", ()),
        ],
        "protection": [("protect", (work.name,))],
        "refusals": [("refuse_node", (node,))],
        "restarts": [("restart", (rng.choice([0, 2]),))] * 2,
        "solver": [("failing_solver", (seconds,))],
        "writes": [("flaky_writes", (seconds,))] * 3,
    }
    events = [("finish", (work.name,))] * 2 + [("kill_pod", (work.name,))]
    return rng.choice(
        events + [x for name in by_feature if name in features for x in by_feature[name]]
    )
