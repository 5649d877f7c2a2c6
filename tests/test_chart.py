"""The Helm chart installs what `gangline manifests` prints."""

from importlib.metadata import version

import pytest
import yaml

from gangline.install import crds, installation
from tests.checkers import CHART, ROOT, run_checker

SETTINGS = {"holds": {"enabled": False}, "leaderElection": {"leaseSeconds": 30}}


@pytest.fixture
def render(tmp_path):
    def run(values, namespace="ml", release="gangline"):
        file = tmp_path / "values.yaml"
        file.write_text(yaml.safe_dump(values))
        flags = ["--no-hooks", f"--namespace={namespace}", f"--values={file}"]
        return comparable(run_checker("helm", "template", release, CHART, *flags))

    return run


def comparable(stream):
    """By kind and name, and blind to how the configuration's YAML is laid out."""
    objects = {(x["kind"], x["metadata"]["name"]): x for x in yaml.safe_load_all(stream) if x}
    for (kind, _), each in objects.items():
        if kind == "ConfigMap":
            each["data"] = {name: yaml.safe_load(text) for name, text in each["data"].items()}
        elif kind == "Deployment":
            del each["spec"]["template"]["metadata"]["annotations"]["gangline.dev/config-checksum"]
    return objects


def test_the_defaults_agree(render):
    printed = comparable("---\n".join([crds(), installation(None, None, None)]))
    del printed["Namespace", "gangline-system"]
    assert render({}, "gangline-system") == printed


def test_the_options_agree(render, tmp_path):
    file = tmp_path / "config.yaml"
    header = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}
    file.write_text(yaml.safe_dump(header | SETTINGS))
    # Unquoted, this namespace would be a number.
    printed = comparable("---\n".join([crds(), installation("42", "example.com/g:1", file)]))
    assert render({"image": "example.com/g:1", "config": SETTINGS}, "42") == printed


def test_a_second_release_shares_no_object_with_the_first(render):
    rule = {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}
    second = render({"clusterWide": False, "extraRules": [rule]}, release="pool-b")
    assert second.keys().isdisjoint(render({}))
    assert second["ClusterRole", "pool-b-extra"]["rules"] == [rule]


def test_a_lease_that_the_role_does_not_cover_is_refused(render):
    with pytest.raises(AssertionError, match=r"leaderElection\.name: "):
        render({"config": {"leaderElection": {"name": "other"}}})


def test_the_prometheus_rule_holds_the_alerts(render):
    wanted = {"podMonitor": True, "prometheusRule": True, "labels": {"release": "prometheus"}}
    objects = render({"monitoring": wanted})
    alerts = yaml.safe_load((ROOT / "config" / "alerts.yaml").read_text())
    assert objects["PrometheusRule", "gangline"]["spec"] == alerts
    assert objects["PodMonitor", "gangline"]["metadata"]["labels"]["release"] == "prometheus"


def test_the_dashboard_is_labelled_for_grafanas_sidecar(render):
    found = render({"monitoring": {"grafanaDashboard": True}})["ConfigMap", "gangline-dashboard"]
    dashboard = yaml.safe_load((ROOT / "config" / "grafana-dashboard.json").read_text())
    assert found["data"] == {"gangline.json": dashboard}
    assert found["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_it_passes_lint_and_has_the_version_of_the_package():
    run_checker("helm", "lint", "--strict", CHART)
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == version("gangline")
