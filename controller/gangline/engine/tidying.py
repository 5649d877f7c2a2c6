"""Asks plugins what they want to give back."""

from gangline.engine.scheduler import Scheduler
from gangline.engine.scheduling_queue.entry import State
from gangline.model.pods import Pod
from gangline.plugin import Write


def tidying(scheduler: Scheduler) -> list[list[Write]]:
    """Raises `PluginError`."""
    cache = scheduler.cache

    def parked(pod: Pod) -> bool:
        if not pod.unbound or pod.gated or not scheduler.owns(pod) or cache.is_placed(pod):
            return False
        root = cache.groups.root_of(pod)
        entry = scheduler.queue.entries.get(root)
        resting = entry is not None and entry.state in (State.PARKED, State.BACKING_OFF)
        return resting and root not in scheduler._changed

    chains = []
    for call in scheduler.plugins.tidy:
        for chain in call.many((list,), cache.cluster, parked):
            if not all(isinstance(each, Write) for each in chain):
                raise call.error("returned a list of something other than Write")
            chains.append(chain)
    return chains
