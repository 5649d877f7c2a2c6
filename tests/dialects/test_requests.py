"""The expected totals follow `PodRequests` in Kubernetes' component-helpers."""

import msgspec
import pytest

from gangline.dialects.pods import PODS

INFEASIBLE = {"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}
DEFERRED = {"conditions": [{"type": "PodResizePending", "reason": "Deferred"}]}


def asks(cpu, name="main", **others):
    return {"name": name, "resources": {"requests": {"cpu": cpu, **others}}}


def sidecar(cpu):
    return asks(cpu, "sidecar") | {"restartPolicy": "Always"}


def requests(spec, status=None):
    body = {"metadata": {"name": "p"}, "spec": {"containers": [{}]} | spec, "status": status}
    record = PODS.read(msgspec.json.encode(body))
    assert not record.problem
    totals = dict(record.value.shape.requests)
    assert totals.pop("pods") == 1
    return totals


@pytest.mark.parametrize(
    ("init", "containers", "cores"),
    [
        pytest.param([], [asks(1), asks(2)], 3, id="containers add up"),
        pytest.param([asks(5), asks(4)], [asks(1)], 5, id="the largest init container"),
        pytest.param([asks(2)], [asks(1), asks(2)], 3, id="a small init container is free"),
        pytest.param([sidecar(1), sidecar(2)], [asks(1)], 4, id="sidecars add up"),
        pytest.param([sidecar(2), asks(5)], [asks(1)], 7, id="init runs beside earlier sidecars"),
        pytest.param([asks(5), sidecar(2)], [asks(1)], 5, id="but not beside later ones"),
        pytest.param([sidecar(1), asks(5), sidecar(2), asks(4)], [asks(1)], 7, id="interleaved"),
    ],
)
def test_containers(init, containers, cores):
    assert requests({"initContainers": init, "containers": containers}) == {"cpu": cores * 1000}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        pytest.param({}, {}, id="nothing"),
        pytest.param(
            {"initContainers": [asks(4, memory=1)], "containers": [asks(1, memory=9)]},
            {"cpu": 4000, "memory": 9},
            id="each resource has its own peak",
        ),
        pytest.param(
            {"containers": [{"resources": {"limits": {"cpu": 2, "a.io/b": 3}}}]},
            {"cpu": 2000, "a.io/b": 3},
            id="requests default to limits",
        ),
        pytest.param(
            {"containers": [{"resources": {"limits": {"cpu": 2}, "requests": {"cpu": 0}}}]},
            {},
            id="but a request of zero stands",
        ),
        pytest.param(
            {"containers": [asks(0, memory="500m"), asks(0, memory="500m")]},
            {"memory": 1},
            id="bytes are rounded after adding",
        ),
        pytest.param(
            {"initContainers": [asks(2)], "overhead": {"cpu": "250m", "memory": "1Ki"}},
            {"cpu": 2250, "memory": 1024},
            id="overhead comes on top of the peak",
        ),
        pytest.param(
            {
                "containers": [asks(1, memory=5, **{"a.io/b": 1, "ephemeral-storage": 7})],
                "resources": {"requests": {"cpu": 4, "hugepages-2Mi": "2Mi"}},
                "overhead": {"cpu": 1},
            },
            {"cpu": 5000, "memory": 5, "a.io/b": 1, "ephemeral-storage": 7, "hugepages-2Mi": 2**21},
            id="the pod level replaces what it names",
        ),
        pytest.param(
            {"containers": [asks(1)], "resources": {"limits": {"cpu": 4, "memory": 9}}},
            {"cpu": 1000, "memory": 9},
            id="a pod-level limit counts where no container asks",
        ),
    ],
)
def test_totals(spec, expected):
    assert requests(spec) == expected


def held(actual, allocated):
    fields = {"resources": {"requests": {"cpu": actual}}} if actual else {}
    return fields | ({"allocatedResources": {"cpu": allocated}} if allocated else {})


@pytest.mark.parametrize("level", ["container", "sidecar", "pod"])
@pytest.mark.parametrize(
    ("asked", "actual", "allocated", "resize", "cores"),
    [
        pytest.param(4, 2, 2, {}, 4, id="growing"),
        pytest.param(1, 2, 1, {}, 2, id="shrinking"),
        pytest.param(1, 2, 3, {}, 3, id="resized twice"),
        pytest.param(1, None, 3, {}, 3, id="allocated, and not yet started"),
        pytest.param(4, 2, 2, DEFERRED, 4, id="deferred"),
        pytest.param(4, 2, 2, INFEASIBLE, 2, id="infeasible"),
        pytest.param(4, 2, 2, {"resize": "Infeasible"}, 2, id="infeasible, before 1.33"),
        pytest.param(4, None, None, INFEASIBLE, 4, id="nothing reported"),
    ],
)
def test_a_resize(level, asked, actual, allocated, resize, cores):
    now = held(actual, allocated)
    spec, status = {
        "container": (
            {"containers": [asks(asked)]},
            {"containerStatuses": [{"name": "main", **now}]},
        ),
        "sidecar": (
            {"initContainers": [sidecar(asked)]},
            {"initContainerStatuses": [{"name": "sidecar", **now}]},
        ),
        "pod": ({"resources": {"requests": {"cpu": asked}}}, now),
    }[level]
    assert requests(spec, status | resize) == {"cpu": cores * 1000}


def test_the_overhead_in_a_pod_level_status_is_not_counted_twice():
    spec = {"resources": {"requests": {"cpu": 2}}, "overhead": {"cpu": 1}}
    assert requests(spec, held(3, 3)) == {"cpu": 3000}
