"""A plan is checked again after whatever could spoil it."""

import pytest

from gangline.testing import gang, node, pod
from tests.driver import Driver

TERM = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": "kubernetes.io/hostname"}
NEAR_DB = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [TERM]}}


@pytest.mark.parametrize(
    ("change", "spoilt"),
    [
        pytest.param(lambda x: x.change("Pod", "db", spec={"nodeName": "n"}), False, id="a bind"),
        pytest.param(lambda x: x.delete("Pod", "db"), True, id="an assumed neighbour goes"),
        pytest.param(lambda x: x.delete("Pod", "g-0"), True, id="a member goes"),
        pytest.param(lambda x: x.apply(node("n", unschedulable=True)), True, id="a cordon"),
        pytest.param(lambda x: x.apply(pod("x", gpus=1, node="n")), True, id="room is taken"),
    ],
)
def test_recheck(change, spoilt):
    driver = Driver(
        node("n"), pod("db", labels={"app": "db"}), *gang("g", 2, gpus=4, affinity=NEAR_DB)
    )
    _, plan = (driver.scheduler.step(0).outcome for _ in range(2))
    change(driver)
    assert bool(driver.scheduler.recheck(plan)) == spoilt
