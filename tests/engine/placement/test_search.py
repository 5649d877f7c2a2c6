"""The three outcomes, the budget, and planted gangs that are too big for brute force."""

import random

import numpy as np
import pytest

from gangline.engine.cycle import placing
from gangline.engine.decisions import Plan, SolveRequest
from gangline.engine.placement.search import solver
from gangline.engine.placement.search.milp import Program, Solution, Status
from gangline.engine.placement.strategy import MAX_NODES_TO_NARROW
from gangline.plugin import Mask, Plugin, hook
from gangline.testing import node, pod, simulate
from tests.driver import Driver
from tests.engine.placement import planted, spans
from tests.engine.placement.racks import job, mixed, places, racks, tree

NO_SOLVER = {"search": {"solverNodes": 0}}


def sized(*gpus, keys=(), **options):
    return mixed("g", [{"gpus": count} for count in gpus], *keys, **options)


# On two nodes of 7 GPUs. No greedy order places the first, and no bound rejects the second.
HARD = (3, 3, 2, 2, 2, 2)
IMPOSSIBLE = (6, 4, 2, 2)
SEVENS = racks({"a": 2}, gpus=7)


@pytest.fixture
def searches(monkeypatch):
    """The problems that went to the solver."""
    asked = []

    def solve(problem, budget):
        asked.append(problem)
        return solver.solve(problem, budget)

    monkeypatch.setattr(placing, "solve", solve)
    return asked


@pytest.mark.parametrize(
    ("gpus", "config", "bound", "reason", "message"),
    [
        (HARD, None, 6, None, None),
        (IMPOSSIBLE, None, 0, "Unschedulable", "3 of 4 pods fit"),
        (HARD, NO_SOLVER, 0, "SearchBudgetExhausted", "the search budget ran out, so a placement"),
        (IMPOSSIBLE, NO_SOLVER, 0, "SearchBudgetExhausted", "the search budget ran out"),
        ((6, 6, 3), NO_SOLVER, 0, "Unschedulable", "2 of 3 pods fit"),
    ],
    ids=["placed", "impossible", "exhausted", "unproven", "impossible by a bound"],
)
def test_the_outcomes(gpus, config, bound, reason, message):
    outcome = simulate([*SEVENS, *sized(*gpus)], config=config)
    assert len(outcome.bindings) == bound
    assert set(outcome.reasons.values()) == {reason} - {None}
    assert all(why.startswith(message) for why in outcome.pending.values())


def test_the_search_chooses_which_members_make_the_minimum():
    bindings = simulate([*SEVENS, *sized(7, *HARD, minimum=6)]).bindings
    assert set(bindings) == {f"default/g-{rank}" for rank in range(1, 7)}


def test_pods_of_an_exhausted_search_are_unschedulable_so_that_autoscalers_help():
    driver = Driver(*SEVENS, *sized(*HARD), config=NO_SOLVER)
    driver.run()
    assert driver.condition("g-0").reason == "Unschedulable"
    driver.apply(node("more"))
    assert len(driver.run(after=20)) == 6


@pytest.mark.parametrize("config", [None, NO_SOLVER], ids=["impossible", "exhausted"])
def test_a_hard_gang_is_searched_again_only_after_a_relevant_change(searches, config):
    elsewhere = [node("cpu", gpus=0, labels={"rack": "a"}), *racks({"small": 1})]
    driver = Driver(*SEVENS, *elsewhere, *sized(*IMPOSSIBLE, keys=["rack"]), config=config)
    driver.run()
    driver.apply(pod("x", node="cpu"), pod("y", node="small-0", gpus=7))
    driver.run(after=100)
    driver.delete("Pod", "y")
    driver.run(after=100)
    assert driver.cycles == ["g"]
    assert len(searches) == 1
    driver.apply(node("a-1", gpus=9, labels={"rack": "a"}))
    assert len(driver.run(after=100)) == 4


def test_others_go_on_during_a_search_and_a_plan_that_they_overtake_is_dropped():
    driver = Driver(*SEVENS, *sized(*HARD), pod("quick", gpus=1))
    scheduler = driver.scheduler
    slow = scheduler.step(0)
    assert isinstance(slow.outcome, SolveRequest)
    assert scheduler.step(0) is None
    assert isinstance(scheduler.step(scheduler.config.search.patience_seconds).outcome, Plan)
    scheduler.answer(slow.key, slow.outcome.solve())
    assert driver.run() == {}


class NeverThree(Plugin):
    """A rule that only a filter knows, and that no gang of three can meet."""

    @hook
    def filter(self, cluster):
        count = sum(len(cluster.pods_on(row)) for row in range(cluster.nodes.size))
        return Mask(np.full(cluster.nodes.size, count < 2), "would take a third pod")


@pytest.mark.parametrize(
    ("steps", "reason"), [(20_000, "Unschedulable"), (5, "SearchBudgetExhausted")]
)
def test_backtracking_has_a_budget_too(steps, reason):
    manifests, config = [*racks({"a": 8}), *job("g", 3)], {"search": {"backtrackSteps": steps}}
    outcome = simulate(manifests, config=config, plugins={"never-three": NeverThree})
    assert set(outcome.reasons.values()) == {reason}


def test_a_hard_domain_does_not_hide_an_easy_one(monkeypatch):
    minimise, first = Program.minimise, []

    def stuck_in_the_first(program, objective, max_nodes, seconds, gap):
        first.append(program.upper)
        if len(first) == 1:
            return Solution(Status.STOPPED, None, max_nodes)
        return minimise(program, objective, max_nodes, seconds)

    monkeypatch.setattr(Program, "minimise", stuck_in_the_first)
    manifests = [*racks({"a": 2, "b": 2}, gpus=7), *sized(*HARD, keys=["rack"])]
    assert places(simulate(manifests).bindings) == {"b": 6}


@pytest.mark.parametrize(("config", "rack"), [(None, "r0"), (NO_SOLVER, "roomy")])
def test_a_roomy_domain_is_taken_only_if_the_search_finds_no_tight_one(config, rack):
    cluster = racks({f"r{number}": 2 for number in range(20)} | {"roomy": 4}, gpus=7)
    outcome = simulate([*cluster, *sized(*HARD, keys=["rack"])], config=config)
    assert places(outcome.bindings) == {rack: 6}


def test_replicas_that_cannot_all_have_a_rack_are_refused_without_a_search(searches):
    groups = [each for n in range(8) for each in job(f"r{n}", 4, "rack", parent="t")]
    outcome = simulate([*racks({f"r{n}": 7 for n in range(7)}), tree("t", 8), *groups])
    assert set(outcome.reasons.values()) == {"Unschedulable"}
    assert not searches


@pytest.mark.parametrize(
    ("plant", "arguments"),
    [
        (planted.replicas, (14,)),
        (planted.replicas, (4, (4,) * 8, True)),
        (planted.replicas, (4, (4, 4, 5, 5, 6, 6, 7, 7))),
        (planted.self_affinity, (14, 50)),
        (planted.leader_and_workers, (14, 50)),
        (planted.one_per_host_in_a_rack, (14, 50)),
        (planted.one_per_rack, (14, 50)),
        (planted.zone_and_host_spread, (14, 51)),
        (planted.with_own_volumes, (4, 20)),
        (planted.filled, (200, 3, 5)),
        (planted.filled, (10, 4, 6)),
        (planted.filled, (4, 2, 150)),
        (planted.filled, (5, 12, 3)),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_planted_gangs_are_placed(plant, arguments):
    assert not simulate(plant(*arguments)).pending


@pytest.mark.parametrize("keys", ["block? rack?", "zone? block? rack?"])
def test_identical_members_span_as_few_domains_as_they_can(keys):
    for seed in range(12):
        room = spans.random_room(seed, (4, 5, 6)[-len(keys.split()) :])
        nodes = spans.nodes_of(room)
        if 0 < len(nodes) <= MAX_NODES_TO_NARROW:
            size = random.Random(seed).randint(1, len(nodes))
            bindings = simulate([*nodes, *job("g", size, *keys.split())]).bindings
            assert spans.spans_of(bindings.values()) == spans.fewest_spans(room, size), seed


def test_mixed_members_keep_to_few_racks_on_a_large_cluster():
    # The bound counts on the GPUs that these shapes strand, and so promises too few racks.
    cluster = racks({f"r{number}": 8 for number in range(40)})
    cluster += racks({f"tight{number}": 1 for number in range(40)}, gpus=6)
    bindings = simulate([*cluster, *sized(*[5, 6] * 20, keys=["rack?"])]).bindings
    assert list(places(bindings).values()) == [8] * 5


@pytest.mark.parametrize(
    ("seed", "widths"), [(45, (12, 12)), (96, (12, 12)), (92, (5, 6, 8)), (78, (5, 6, 8))]
)
def test_large_blocks_of_small_racks_are_passed_over_without_the_solver(seed, widths):
    room, keys = spans.random_room(seed, widths), ["zone?", "block?", "rack?"][-len(widths) :]
    nodes = spans.nodes_of(room)
    assert len(nodes) > MAX_NODES_TO_NARROW
    size = random.Random(seed).randint(5, min(150, len(nodes) // 2 + 5))
    bindings = simulate([*nodes, *job("g", size, *keys)]).bindings
    assert spans.spans_of(bindings.values()) == spans.fewest_spans(room, size)


def test_many_mixed_replicas_get_past_racks_that_only_seem_to_fit():
    cluster = racks({f"tight{number}": 2 for number in range(20)}, gpus=7)
    cluster += racks({f"roomy{number}": 3 for number in range(20)})
    members = [{"gpus": count} for count in IMPOSSIBLE]
    groups = [each for n in range(20) for each in mixed(f"r{n}", members, "rack", parent="t")]
    assert not simulate([*cluster, tree("t", 20), *groups], config=NO_SOLVER).pending


def test_a_program_that_the_solver_refuses_has_no_answer():
    program = Program(variables=1)
    pods = program.variable(upper=5)
    program.row({pods: 1e16}, at_most=1e16)
    assert program.minimise({pods: -1}, 100, 10)[:2] == (Status.STOPPED, None)
