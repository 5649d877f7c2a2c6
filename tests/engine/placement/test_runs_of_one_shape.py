"""Groups of one shape share a pass of the filters and scores, which changes no placement."""

import random

import pytest

from gangline.testing import gang, node, pod
from tests.driver import Driver
from tests.engine.placement.racks import levels


def uneven_cluster(rng):
    nodes = [
        node(
            f"n{index}",
            cpu=rng.choice(["16", "24", "40"]),
            gpus=rng.choice([0, 4, 8]),
            labels={"rack": rng.choice("abc"), "row": rng.choice("xy")},
        )
        for index in rng.sample(range(100), 8)
    ]
    names = [each["metadata"]["name"] for each in nodes]
    busy = [pod(f"old-{name}", cpu=str(rng.randint(1, 9)), node=name) for name in names[:5]]
    return nodes + busy


@pytest.mark.parametrize("strategy", ["Pack", "Spread"])
@pytest.mark.parametrize("shape", [{"cpu": "2"}, {"cpu": "3", "gpus": 1}], ids=["cpu", "gpu"])
@pytest.mark.parametrize("keys", [[], ["rack"], ["rack", "rack", "row"]], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_a_run_gets_the_nodes_that_fresh_schedulers_choose(seed, keys, shape, strategy):
    rng = random.Random(seed)
    config = {"plugins": [{"name": "packing", "args": {"strategy": strategy}}]}
    cluster = uneven_cluster(rng)
    # More pods than fit, so that the last places are contested.
    sizes = rng.choices([1, 1, 2, 3, 5], k=45)
    groups = []
    for index, size in enumerate(sizes):
        if keys:
            groups.append(gang(f"g{index}", size, group_spec=levels(rng.choice(keys)), **shape))
        else:
            name = f"g{index}"
            groups.append(gang(name, size, **shape) if size > 1 else [pod(name, **shape)])
    together = Driver(*cluster, *(each for group in groups for each in group), config=config).run()

    one_by_one = {}
    for group in groups:
        bindings = Driver(*cluster, *group, config=config).run()
        cluster += [pod(name, node=chosen, **shape) for name, chosen in bindings.items()]
        one_by_one |= bindings
    assert together == one_by_one
    assert 0 < len(together) < sum(sizes)
