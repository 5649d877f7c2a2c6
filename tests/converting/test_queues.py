"""What Volcano's and KAI's Queues become."""

import pytest

from gangline.errors import InputError
from gangline.testing import GPU

OWN = "gangline.dev/v1"


def volcano(spec, name="q"):
    header = "apiVersion: scheduling.volcano.sh/v1beta1\nkind: Queue"
    return f"{header}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}"


def kai(spec):
    return f"apiVersion: scheduling.run.ai/v2\nkind: Queue\nmetadata: {{name: q}}\nspec: {{{spec}}}"


def pod_in(namespace, metadata):
    metadata = f"{{name: p, namespace: {namespace}, {metadata}}}"
    return f"apiVersion: v1\nkind: Pod\nmetadata: {metadata}\nspec: {{containers: []}}"


@pytest.mark.parametrize(
    ("theirs", "ours", "warned"),
    [
        (
            volcano(f"weight: 2, deserved: {{{GPU}: 8}}, capability: {{{GPU}: 16, cpu: 500m}}"),
            {
                "weight": 2,
                "quotas": [
                    {"resource": GPU, "guarantee": 8, "limit": 16},
                    {"resource": "cpu", "limit": "500m"},
                ],
            },
            [],
        ),
        (
            volcano(f"guarantee: {{resource: {{{GPU}: 4}}}}, reclaimable: false, priority: 5"),
            {"quotas": [{"resource": GPU, "guarantee": 4}]},
            ["spec.guarantee", "spec.reclaimable", "spec.priority"],
        ),
        (volcano("parent: root"), {}, []),
        (volcano("parent: gone"), {"parent": "gone"}, ["'gone'"]),
        (
            kai(
                "reclaimMinRuntime: 1h30m, resources: {gpu: {quota: 4, limit: -1, "
                "overQuotaWeight: 3}, memory: {quota: -1, limit: 2000, overQuotaWeight: 1}}"
            ),
            {
                "weight": 3,
                "minRuntimeSeconds": 5400,
                "quotas": [
                    {"resource": GPU, "guarantee": 4},
                    {"resource": "memory", "limit": "2000M"},
                ],
            },
            ["memory.overQuotaWeight"],
        ),
    ],
)
def test_fields_are_carried_or_warned_of(convert, theirs, ours, warned):
    result = convert("gangline", theirs, pod_in("team", "labels: {kai.scheduler/queue: q}"))
    converted = result.named("Queue")["q"]
    assert (converted["apiVersion"], converted["spec"]) == (OWN, {"namespaces": ["team"]} | ours)
    assert len(result.warnings.splitlines()) == len(warned), result.warnings
    assert all(each in result.warnings for each in warned)


def test_the_namespaces_come_from_the_workloads(convert):
    result = convert(
        "gangline",
        volcano("", "top"),
        volcano("parent: top", "q"),
        volcano("parent: top", "unused"),
        pod_in("b", "annotations: {scheduling.volcano.sh/queue-name: q}"),
        pod_in("a", "labels: {gangline.dev/queue: q}"),
    )
    listed = {name: x["spec"].get("namespaces") for name, x in result.named("Queue").items()}
    assert listed == {"top": None, "q": ["a", "b"], "unused": None}
    [warning] = result.warnings.splitlines()
    assert "unused" in warning and "namespaces" in warning


@pytest.mark.parametrize(
    ("theirs", "field"),
    [(volcano("capability: {cpu: lots}"), "cpu"), (kai("reclaimMinRuntime: soon"), "MinRuntime")],
)
def test_a_bad_value_is_named(convert, theirs, field):
    with pytest.raises(InputError, match=field):
        convert("gangline", theirs)
