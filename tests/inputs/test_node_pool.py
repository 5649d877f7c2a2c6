from gangline.testing import gang, node, pod, simulate

POOL = {"nodeSelector": {"pool": "gpu"}}


def test_only_the_pools_nodes_are_used_and_its_pods_still_count():
    running = [pod("inside", node="in", gpus=4), pod("outside", node="out", gpus=4)]
    nodes = [node("in", labels={"pool": "gpu"}), node("out")]
    outcome = simulate([*running, *nodes, *gang("g", 2, gpus=4), pod("p", gpus=4)], config=POOL)
    assert outcome.bindings == {"default/p": "in"}
    assert "1 node lacks" in outcome.pending["default/g-0"]
