"""`manifests`, and the mistakes that stop `run` before it looks for a cluster."""

from pathlib import Path

import pytest
import yaml

HEADER = "apiVersion: gangline.dev/v1\nkind: SchedulerConfiguration\n"


def test_manifests_prints_the_crds(gangline):
    result = gangline("manifests", "--crds-only")
    assert result.status == 0
    assert {each["kind"] for each in yaml.safe_load_all(result.out)} == {"CustomResourceDefinition"}


@pytest.mark.parametrize(
    ("settings", "flags", "complaint"),
    [
        ("queue: {sweepSecond: 5}", [], "Did you mean 'sweepSeconds'?"),
        ("plugins: [{name: pakcing}]", [], "Did you mean 'packing'?"),
        ("plugins: [{name: packing, args: {strategy: spread}}]", [], "Spread"),
        ("", ["--listen=8080"], "is not HOST:PORT"),
        ("", ["--log-level=warn"], "Did you mean 'warning'?"),
        ("", ["--scheduler-name="], "--scheduler-name"),
        ("", ["--scheduler-name=a,b"], "--scheduler-name"),
    ],
)
def test_a_mistake_stops_run_with_a_hint(gangline, settings, flags, complaint):
    Path("c.yaml").write_text(HEADER + settings)
    result = gangline("run", "--kubeconfig=absent", "--config=c.yaml", *flags)
    assert result.status == 2
    assert complaint in result.err


def test_a_missing_kubeconfig_is_named(gangline):
    result = gangline("run", "--kubeconfig=absent")
    assert result.status != 0
    assert result.err.startswith("error: ")
    assert "absent" in result.err
