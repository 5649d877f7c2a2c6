"""Entrants take turns, so that a slow spell of the machine falls on all of them."""

from contextlib import ExitStack
from functools import partial

from e2e.bench.contenders import CONTENDERS
from e2e.bench.report import console, with_progress
from e2e.bench.stage import saved_cluster


def take_turns(entrants, repeats):
    """Each entrant takes a progress function and returns its figures. Returns them by name."""
    results = {name: [] for name in entrants}
    for number in range(1, repeats + 1):
        for name, entrant in entrants.items():
            label = f"{name}, round {number} of {repeats}"
            results[name].append(figures := with_progress(label, entrant))
            heading, value = next(iter(figures.items()))
            console.print(f"  {label}: {value:,.4g} ({heading})")
    return results


def on_clusters(entrants, play, repeats, gates=()):
    """`entrants` has a list of manifests and a contender for each name.

    `play` takes a stage with those objects, the function that starts the contender, and a progress
    function. It returns the run's figures.
    """

    def turn(open_stage, contender, progress):
        progress("starting a control plane")
        with open_stage() as stage:
            return play(stage, CONTENDERS[contender], progress)

    with ExitStack() as stack:
        stages, turns = {}, {}
        for name, (manifests, contender) in entrants.items():
            if id(manifests) not in stages:
                with console.status(f"creating {len(manifests):,} objects"):
                    stages[id(manifests)] = stack.enter_context(saved_cluster(manifests, gates))
            turns[name] = partial(turn, stages[id(manifests)], contender)
        return take_turns(turns, repeats)


def on_cluster(manifests, contenders, play, arguments, gates=()):
    """The same objects for each contender, or for those that `--only` names."""
    entrants = {name: (manifests, name) for name in arguments.only or contenders}
    return on_clusters(entrants, play, arguments.repeats, gates)
