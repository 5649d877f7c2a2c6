"""Clusters of blocks and racks, and short ways to write groups that care about them."""

from collections import Counter

from gangline.testing import composite, gang, node, pod, pod_group

HOST = "kubernetes.io/hostname"


def levels(*keys):
    """A group's constraints, widest first. A key that ends in `?` is only preferred."""
    topology = [
        {"key": key.rstrip("?"), "mode": "Preferred" if key.endswith("?") else "Required"}
        for key in keys
    ]
    return {"schedulingConstraints": {"topology": topology}} if keys else {}


def racks(sizes, **options):
    """So many nodes per `RACK`, `BLOCK.RACK` or `ZONE.BLOCK.RACK`, each named `PLACE-NUMBER`."""
    return [
        node(f"{place}-{number}", labels=labels_of(place), **options)
        for place, size in sizes.items()
        for number in range(size)
    ]


def labels_of(place):
    return dict(zip(("rack", "block", "zone"), reversed(place.split(".")), strict=False))


def _spec(keys, parent):
    return levels(*keys) | ({"parentCompositePodGroupName": parent} if parent else {})


def job(name, size, *keys, parent=None, **options):
    """A gang whose pods take a whole node each, unless `gpus` says otherwise."""
    return gang(name, size, group_spec=_spec(keys, parent), **{"gpus": 8} | options)


def mixed(name, templates, *keys, parent=None, minimum=None):
    """A gang with a pod for each dict of arguments to `pod`."""
    pods = [pod(f"{name}-{rank}", group=name, **each) for rank, each in enumerate(templates)]
    return [pod_group(name, minimum or len(pods), **_spec(keys, parent)), *pods]


def tree(name, minimum, *keys, parent=None):
    return composite(name, minimum, **_spec(keys, parent))


def places(bindings, group=None):
    """How many pods went to each rack: those of one group, or all."""
    return Counter(
        at.rpartition("-")[0]
        for name, at in bindings.items()
        if group in (None, name.removeprefix("default/").rpartition("-")[0])
    )
