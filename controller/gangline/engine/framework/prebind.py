"""What plugins need written before a plan's first bind, and want to take back if none comes."""

from collections.abc import Callable, Iterator

from gangline.engine.decisions import Plan
from gangline.engine.framework.calls import HookCall
from gangline.engine.framework.registry import Plugins
from gangline.model.pods import Pod
from gangline.plugin import Cluster, Refusal, Write


def needs_preparing(plan: Plan, plugins: Plugins) -> bool:
    return any(_concerned(plan, plugins.prepare + plugins.awaiting))


def writes_for(
    plan: Plan, plugins: Plugins, cluster: Cluster, now: float
) -> dict[str, list[Write]]:
    """Returns the writes by pod key. Raises `PluginError`."""
    writes: dict[str, list[Write]] = {}
    for call, pod in _concerned(plan, plugins.prepare):
        writes.setdefault(pod.key, []).extend(call.many((Write,), pod, now, cluster))
    return writes


def awaited(plan: Plan, plugins: Plugins, cluster: Cluster) -> str | Refusal | None:
    """The first refusal, else the first thing that is not ready. Raises `PluginError`."""
    first = None
    for call, pod in _concerned(plan, plugins.awaiting):
        result = call(pod, cluster)
        if isinstance(result, Refusal):
            return result
        if result is not None and not isinstance(result, str):
            raise call.error(f"returned {type(result).__name__}, not str or Refusal")
        first = first or result
    return first


def leftovers(
    plugins: Plugins, cluster: Cluster, parked: Callable[[Pod], bool]
) -> list[list[Write]]:
    """Chains of writes that give back what no attempt needs any more. Raises `PluginError`."""
    chains = []
    for call in plugins.tidy:
        for chain in call.many((list,), cluster, parked):
            if not all(isinstance(each, Write) for each in chain):
                raise call.error("returned a list of something other than Write")
            chains.append(chain)
    return chains


def _concerned(plan: Plan, calls: list[HookCall]) -> Iterator[tuple[HookCall, Pod]]:
    for pod, _ in plan.placements if plan.stateful else ():
        yield from ((call, pod) for call in calls if call.plugin in plan.stateful.get(pod.key, ()))
