"""The nodes among which a relative score is spread from 0 to 100."""

from gangline.plugin import Bools, Cluster, Shape


def contenders(shape: Shape, cluster: Cluster) -> Bools:
    """The nodes that the shape may use and that have room, as a new array.

    kube-scheduler scales scores over the nodes that passed its filters. Over all nodes, one that
    is much liked but full would shrink the differences between the real choices to nothing.
    """
    usable = cluster.nodes.selected_by(shape) & cluster.nodes.tolerated_by(shape)
    for resource, amount in shape.requests:
        if amount:
            usable &= cluster.free(resource) >= amount
    return usable
