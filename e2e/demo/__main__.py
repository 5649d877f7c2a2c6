"""`./task demo`: one gang starts whole while the other waits, then the other starts."""

import json
import subprocess

from e2e.demo import scenario
from e2e.demo.cluster import demo_cluster
from e2e.demo.screen import show_gang, show_nodes, step
from e2e.interrupts import exit_cleanly_on_signals
from gangline.model.kinds import POD_GROUP
from gangline.testing.tools import gangline_command, missing_tools


def on_a_control_plane():
    with demo_cluster() as (control_plane, kubelet, scheduler):
        api = control_plane.api

        def started(name):
            return len(api.bindings(name)) == scenario.GANG_SIZE

        def why_unschedulable(name):
            condition = api.condition(POD_GROUP, name, "PodGroupScheduled")
            return condition.get("reason") == "Unschedulable" and condition["message"]

        announce_gangs()
        api.create_all(scenario.gangs())
        first = scheduler.wait_for(
            lambda: next(filter(started, scenario.GANGS), None), "a gang to start"
        )
        [second] = set(scenario.GANGS) - {first}
        why = scheduler.wait_for(lambda: why_unschedulable(second), f"why {second} waits")
        show_first_round(first, second, api.bindings(), why)

        for pod in api.bindings(first):
            kubelet.finish(pod)
        scheduler.wait_for(lambda: started(second), f"{second} to start")
        show_second_round(first, second, api.bindings(second))
    step("Cleaned up", "To try a larger cluster with kubectl, run ./task sandbox.")


def in_simulation():
    announce_gangs()
    bindings, pending = simulate(scenario.gangs())
    first = scenario.gang_of(min(bindings))
    [second] = set(scenario.GANGS) - {first}
    show_first_round(first, second, bindings, pending[f"{second}-0"])

    bindings, _ = simulate(scenario.gangs([second]))
    show_second_round(first, second, bindings)


def simulate(manifests):
    """The bindings and the pending pods' reasons, by pod name."""
    everything = {"apiVersion": "v1", "kind": "List", "items": scenario.nodes() + manifests}
    command = [gangline_command(), "simulate", "-", "-o", "json"]
    result = json.loads(subprocess.check_output(command, input=json.dumps(everything).encode()))
    return [
        {pod.removeprefix("default/"): value for pod, value in result[key].items()}
        for key in ("bindings", "pending")
    ]


def announce_gangs():
    step("Submitting two gangs, their pods in turns", scenario.PREMISE)


def show_first_round(first, second, bindings, why):
    step("One starts whole, and the other takes nothing")
    show_nodes(bindings)
    show_gang(first, bindings)
    show_gang(second, bindings, why)


def show_second_round(first, second, bindings):
    step(f"When {first} finishes, {second} starts")
    show_nodes(bindings)
    show_gang(second, bindings)


if __name__ == "__main__":
    exit_cleanly_on_signals()
    if missing := missing_tools():
        step(
            "Using `gangline simulate`: the same scheduler, without a cluster",
            f"This machine has no {', '.join(missing)}.",
        )
        in_simulation()
    else:
        on_a_control_plane()
