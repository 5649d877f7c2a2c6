"""The Helm chart installs what `gangline manifests` prints."""

import json
import subprocess
import tomllib

import pytest
import yaml

from gangline.install import crds, installation
from tests import chart_schema
from tests.checkers import CHART, ROOT, find_checker, run_checker

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
STORED_VALUES = sorted(ROOT.glob("tests/stored/**/values*.yaml"))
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
    printed = comparable("---\n".join([crds(), installation(None, f"gangline:{VERSION}", None)]))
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


def test_it_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


def test_lint_has_no_remark():
    command = [find_checker("helm"), "lint", "--strict", CHART]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert "[" not in done.stdout


def test_the_schema_is_current_and_has_every_value():
    schema = json.loads(chart_schema.PATH.read_text())
    assert schema == chart_schema.values_schema(), "Run `python -m tests.chart_schema`"
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert schema["properties"].keys() == values.keys()
    assert schema["properties"]["monitoring"]["properties"].keys() == values["monitoring"].keys()


def test_null_is_accepted_for_every_value(render):
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    deployment = render(dict.fromkeys(values))["Deployment", "gangline"]
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"gangline:{VERSION}"


def test_a_label_is_a_string_whatever_it_looks_like(render):
    wanted = {"podMonitor": True, "labels": {"tier": 1, "app.kubernetes.io/name": "other"}}
    labels = render({"monitoring": wanted})["PodMonitor", "gangline"]["metadata"]["labels"]
    assert (labels["tier"], labels["app.kubernetes.io/name"]) == ("1", "other")


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/stored/*/configuration.yaml")))
def test_a_frozen_configuration_is_accepted(render, path):
    config = yaml.safe_load(path.read_text())
    config.pop("leaderElection", None)
    stored = render({"config": config})["ConfigMap", "gangline"]["data"]["config.yaml"]
    assert config.items() <= stored.items()


@pytest.mark.parametrize(
    "values", [each for path in STORED_VALUES for each in yaml.safe_load_all(path.read_text())]
)
def test_values_that_worked_in_a_release_are_accepted(render, values):
    assert ("Deployment", "gangline") in render(values)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ("replica: 2", "replica"),
        ("replicas: two", "replicas"),
        ("image: {repository: a}", "image.*string"),
        ("clusterWide: 'false'", "clusterWide.*boolean"),
        ("monitoring: {podmonitor: true}", "podmonitor"),
        ("resources: {request: {cpu: 1}}", "request"),
        ("tolerations: [{operater: Exists}]", "operater"),
        ("env: {A: b}", "env.*array"),
        ("config: {holds: {afterSecond: 1}}", "afterSecond"),
        ("config: {holds: {afterSeconds: 5m}}", "afterSeconds.*number"),
    ],
)
def test_a_misspelt_key_or_a_wrong_type_is_named(render, values, named):
    with pytest.raises(AssertionError, match=f"(?s)specifications of the schema.*{named}"):
        render(yaml.safe_load(values))
