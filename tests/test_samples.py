"""Each sample, on the samples' own cluster, is placed as its comment says."""

from pathlib import Path

import pytest

from gangline.documents import read_documents
from gangline.testing import simulate

SAMPLES = Path(__file__).parents[1] / "config" / "samples"
# How many pods are bound and how many wait, and the racks of each job that keeps to some.
EXPECTED = {
    "busy-cluster": (9, 3, {"pretrain": {"b1"}}),
    "gang": (4, 0, {}),
    "job": (3, 0, {"train": {"a2"}}),
    "pytorch": (3, 0, {"pytorch": {"a2"}}),
    "mpijob": (3, 0, {}),
    "leaderworkerset": (6, 0, {"serve-0": {"a2"}, "serve-1": {"b1"}}),
    "jobset": (5, 0, {}),
    "statefulset": (3, 0, {}),
    "pytorchjob": (4, 0, {}),
    "raycluster": (3, 0, {}),
    "elastic-gang": (13, 3, {}),
    "one-rack": (3, 0, {"one-rack": {"a2"}}),
    "block-required-rack-preferred": (6, 0, {"one-block": {"b1", "b2"}}),
    "gpu-rack-cpu-anywhere": (14, 0, {"trainers": {"b1"}}),
    "replicas-in-a-block": (16, 0, {f"replica-{n}": {f"b{1 + n // 4}"} for n in range(8)}),
    "leader-and-workers": (5, 0, {"leader": {"b1"}, "workers": {"b1"}}),
}


def test_every_sample_is_tested():
    # dialects/test_operator_samples.py makes the pods of these.
    others = {"trainjob", "sparkapplication"}
    assert {file.stem for file in SAMPLES.glob("*.yaml")} == {"cluster", *EXPECTED, *others}


@pytest.mark.parametrize("sample", EXPECTED)
def test_sample(sample):
    files = [str(SAMPLES / f"{name}.yaml") for name in ("cluster", sample)]
    outcome = simulate(document.body for document in read_documents(files))
    bound, pending, racks = EXPECTED[sample]
    assert (len(outcome.bindings), len(outcome.pending)) == (bound, pending)
    for job, expected in racks.items():
        nodes = [at for pod, at in outcome.bindings.items() if pod.startswith(f"default/{job}-")]
        assert {name.partition("-")[0] for name in nodes} == expected


def test_the_halves_of_the_devices_sample_leave_a_gpu_whole():
    files = sorted(map(str, (SAMPLES / "devices").glob("*.yaml")))
    outcome = simulate(document.body for document in read_documents(files))
    assert (len(outcome.bindings), len(outcome.pending)) == (3, 0)
