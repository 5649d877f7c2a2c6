"""Short histories that each aim at one way of breaking a promise.

Each comes with how many pods it must evict, and with the works that must be running at its end.
"""

from tests.histories.history import RIVAL, History, Step, Work


def history(*steps, **settings):
    return History(tuple(Step(at, action, tuple(rest)) for at, action, *rest in steps), **settings)


def whole_nodes(name, count, priority=0, **fields):
    return Work(name, (4,) * count, priority, **fields)


def rack_gang(name, priority=0):
    return whole_nodes(name, 2, priority, minimum=2, rack_bound=True)


LOW = (0, "run", whole_nodes("low", 4, grace=3))
TOP = whole_nodes("top", 1, 1000)
RIVALS = (0, "run", whole_nodes("rival", 2, scheduler=RIVAL, grace=3))
PAIR = whole_nodes("pair", 2, 1000, minimum=2)
ONE_EACH = [(0, "run", whole_nodes(f"on{number}", 1, 1000)) for number in range(1, 6)]
# Two nodes are free, in different racks, while a small pod is replaced again and again.
SCATTERED = [
    (0, "run", Work("small", (3,), 1000)),
    (0, "run", Work("churn", (1,), 1000, grace=0)),
    *ONE_EACH,
    (0, "finish", "on2"),
    (0, "finish", "on4"),
]
CHURN = [(2 + step / 2, "kill_pod", "churn") for step in range(20)]

FAULTS = {
    "a standby saw a preemptor arrive, and must still learn of its nomination": (
        history(
            (0, "run", whole_nodes("low", 2, grace=8, recreated=False)),
            (1, "slow_solver", 0.3),
            (1, "submit", TOP),
            (3, "restart", 0),
            warm=True,
        ),
        1,
        "low top",
    ),
    "four preemptors share a budget of one": (
        history(
            LOW,
            (0, "budget", "low", 1),
            (1, "submit", whole_nodes("top", 4, 1000)),
            nodes=4,
            strict=True,
        ),
        1,
        "low top",
    ),
    "an elastic gang's other member fits while its minimum is being bound": (
        history(
            (0, "run", Work("low", (2, 2), grace=8)),
            (1, "submit", Work("elastic", (2, 2), 500, minimum=1)),
            (1.1, "submit", Work("late", (2,), 100, preempts=False)),
            (1.5, "finish", "low"),
            nodes=1,
        ),
        1,
        "elastic",
    ),
    "a starting server does not know Jobs when one is to be suspended": (
        history(
            (0, "run", whole_nodes("low", 1, minimum=1, dialect="job")),
            (3.02, "submit", TOP),
            (3.02, "starting_server"),
            nodes=1,
        ),
        1,
        "top",
    ),
    "a budget appears during the search": (
        history(
            LOW,
            (0, "slow_solver", 5),
            (1, "submit", TOP),
            (2, "budget", "low", 0),
            nodes=4,
            strict=True,
        ),
        0,
        "low",
    ),
    "a group has a high member and a low one": (
        history(
            (0, "run", whole_nodes("ray", 2, minimum=1, head_priority=1000)),
            (0, "cordon", 1),
            (1, "submit", whole_nodes("mid", 1, 500)),
        ),
        0,
        "ray",
    ),
    "a native group states less than its pods have": (
        history(
            (0, "run", whole_nodes("native", 2, 1000, minimum=2, dialect="native", stated=0)),
            (1, "submit", whole_nodes("mid", 1, 500)),
        ),
        0,
        "native",
    ),
    "a starting server leaves the budgets out": (
        history(
            LOW,
            (0, "budget", "low", 0),
            (1, "submit", TOP),
            (3.5, "starting_server"),
            (9, "outage", 2, True),
            nodes=4,
            strict=True,
        ),
        0,
        "low",
    ),
    "the budgets cannot be read": (
        history(
            (0, "run", whole_nodes("low", 1)),
            (1, "break_kind", "budgets", 30),
            (2, "budget", "low", 0),
            (3, "submit", PAIR),
            (4, "submit", Work("small", (1,))),
            strict=True,
        ),
        0,
        "low small",
    ),
    "a volume is never provisioned": (
        history(LOW, (1, "submit", whole_nodes("top", 1, 1000, volume_after=1e6)), nodes=4),
        0,
        "low",
    ),
    "a volume is provisioned before anybody is evicted": (
        history(LOW, (1, "submit", whole_nodes("top", 1, 1000, volume_after=5)), nodes=4),
        1,
        "low top",
    ),
    "another scheduler takes the freed room": (history(RIVALS, (1, "submit", PAIR)), 4, "rival"),
    "it goes on doing so across restarts": (
        history(
            RIVALS, (1, "submit", PAIR), (20, "restart", 0), (40, "restart", 2), quiet_seconds=700
        ),
        6,
        "rival",
    ),
    "it takes the room unseen, and the kubelet rejects our pod": (
        history(
            (0, "run", whole_nodes("rival", 1, scheduler=RIVAL, grace=0)),
            (0, "submit", whole_nodes("spare", 1, scheduler=RIVAL, grace=0)),
            (1, "submit", TOP),
            nodes=1,
            lag=0.5,
            seed=0,
        ),
        2,
        "rival",
    ),
    "a taint keeps it out, also across a restart": (
        history(RIVALS, (1, "submit", PAIR), (1.2, "restart", 0), taints=True),
        2,
        "pair",
    ),
    "the taint of a preemptor that has gone is cleaned up": (
        history(
            RIVALS, (1, "submit", PAIR), (1.2, "restart", 2), (2, "finish", "pair"), taints=True
        ),
        2,
        "rival",
    ),
    "a rack frees under churn": (
        history(
            *SCATTERED,
            (1, "submit", rack_gang("first", 100)),
            *CHURN,
            (12, "submit", rack_gang("second")),
            (12.1, "finish", "on3"),
            nodes=6,
        ),
        0,
        "churn first on1 on5 small",
    ),
    "a node refuses binds": (
        history((0, "refuse_node", 0), (1, "submit", PAIR), nodes=4),
        0,
        "pair",
    ),
    "a victim cannot be deleted": (
        history(
            (0, "run", whole_nodes("low", 1)),
            (0, "run", whole_nodes("mid", 1, 100)),
            (0, "protect", "low"),
            (1, "submit", TOP),
        ),
        1,
        "low top",
    ),
    "room frees during the search": (
        history(
            (0, "run", whole_nodes("low", 2)),
            ONE_EACH[0],
            (0, "slow_solver", 1.5),
            (1, "submit", PAIR),
            (1.2, "finish", "on1"),
            nodes=3,
        ),
        1,
        "low pair",
    ),
    "the solver fails once": (
        history(LOW, (0, "failing_solver", 2), (1, "submit", TOP), nodes=4),
        1,
        "low top",
    ),
    "a pod under a strict budget would backfill a hold": (
        history(
            (0, "run", whole_nodes("busy", 1, 1000)),
            (0, "submit", PAIR),
            (4, "cordon", 2),
            (4, "submit", whole_nodes("guarded", 1, grace=0)),
            (4, "budget", "guarded", 0),
            (6, "kill_pod", "guarded"),
            (12, "finish", "busy"),
            holds=True,
            strict=True,
        ),
        0,
        "pair",
    ),
    "minResources is a little more than the pods request": (
        history(
            LOW, (1, "submit", whole_nodes("ray", 2, 1000, minimum=2, dialect="volcano")), nodes=4
        ),
        2,
        "low ray",
    ),
    "outages overlap": (
        history(*((at, "outage", 20, True) for at in (1, 22, 43)), (50, "submit", TOP)),
        0,
        "top",
    ),
    "the CRD of composites is deleted": (
        history(
            (1, "delete_composite_crd"),
            (2, "submit", TOP),
            (9, "restart", 0),
            (10, "submit", Work("small", (1,))),
        ),
        0,
        "small top",
    ),
    "a leader loses its workers' room": (
        history(
            (0, "submit", whole_nodes("led", 2, minimum=2, dialect="led")),
            (0.1, "submit", TOP),
            (3, "submit", whole_nodes("next", 1)),
        ),
        0,
        "top next",
    ),
    "a release keeps failing": (
        history(
            (0, "refuse_node", 1),
            (0, "protect", "pair"),
            (1, "submit", PAIR),
            (20, "add_node", 2),
        ),
        0,
        "pair",
    ),
}
