"""What `status` makes of a cluster's objects."""

import pytest

from gangline.config import Config
from gangline.documents import Document
from gangline.errors import InputError
from gangline.inspection.status import status_of
from gangline.simulation.control_plane.admission import admit
from gangline.testing import node, pod
from tests.inspection.sets import leader_worker_set

RACK = "example.com/rack"


def status(*manifests, domain=""):
    documents = admit([Document("test", each) for each in manifests])
    return status_of(documents, Config(), ["gangline"], "", domain, 0)


def test_the_replicas_of_a_set_can_be_told_apart():
    queue = status(leader_worker_set("serve", 2)).queue
    assert [(each.name, each.replica) for each in queue] == [("serve", "0"), ("serve", "1")]


def test_free_gpus_are_counted_by_rack():
    nodes = [node("a", labels={RACK: "r0"}), node("b", labels={RACK: "r0"}), node("c")]
    free = status(*nodes, pod("p", node="a", gpus=3)).free
    assert [(each.domain, each.free, each.total, each.idle_nodes) for each in free] == [
        ("(other)", 8, 8, 1),
        ("r0", 13, 16, 1),
    ]


def test_a_domain_label_that_no_node_has_is_refused():
    with pytest.raises(InputError, match=f"Did you mean '{RACK}'"):
        status(node("a", labels={RACK: "r0"}), domain="example.com/rak")
