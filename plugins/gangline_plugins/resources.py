"""A pod's requests must fit in what its node has left."""

from gangline.plugin import Cluster, Demand, Plugin, Shape, hook, rules


class Resources(Plugin):
    evaluates = (rules.RESOURCES,)

    @hook
    def filter_additive(self, shape: Shape, cluster: Cluster) -> list[Demand]:
        return [
            Demand(name, amount, cluster.free(name), _reason(name))
            for name, amount in shape.requests
        ]


def _reason(resource: str) -> str:
    return "have too many pods" if resource == "pods" else f"lack {resource}"
