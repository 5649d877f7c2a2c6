import pytest

from gangline.testing import GROUP_LABEL, node, pod, pod_group, simulate


def annotated(name, annotations):
    manifest = pod(name)
    manifest["metadata"]["annotations"] = annotations
    return manifest


@pytest.mark.parametrize(
    "member",
    [
        pod("p", group="g"),
        annotated("p", {GROUP_LABEL: "g"}),
        pod("p", schedulingGroup={"podGroupName": "g"}),
    ],
    ids=["label", "annotation", "field"],
)
def test_each_link_joins_the_group(member):
    cluster = [node("n"), pod_group("g", 2), member]
    assert simulate(cluster).reasons == {"default/p": "WaitingForMembers"}
    assert len(simulate([*cluster, pod("q", group="g")]).bindings) == 2


def test_a_link_stays_in_its_namespace():
    outcome = simulate([node("n"), pod_group("g", 1), pod("p", group="g", namespace="other")])
    assert outcome.reasons == {"other/p": "WaitingForPodGroup"}


@pytest.mark.parametrize(
    "member",
    [
        pod("p", labels={"scheduling.x-k8s.io/pod-group": "g"}),
        annotated("p", {"scheduling.k8s.io/group-name": "g"}),
        pod("p", workloadRef={"name": "w", "podGroup": "g"}),
    ],
    ids=["coscheduling", "volcano", "workloadRef"],
)
def test_a_member_of_another_kind_of_group_does_not_start_alone(member):
    assert simulate([node("n"), member]).reasons == {"default/p": "WaitingForPodGroup"}
