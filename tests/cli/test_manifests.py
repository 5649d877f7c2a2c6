from pathlib import Path

import pytest
import yaml

HEADER = "apiVersion: gangline.dev/v1\nkind: SchedulerConfiguration\n"


@pytest.fixture
def printed(gangline):
    def by_kind(*flags):
        result = gangline("manifests", *flags)
        assert result.status == 0
        return {each["kind"]: each for each in yaml.safe_load_all(result.out)}

    return by_kind


def test_only_our_own_namespace_is_made(printed):
    assert "Namespace" in printed()
    assert "Namespace" not in printed("--namespace=kube-system")


def test_the_crds_can_be_left_out(printed):
    assert printed().keys() - printed("--no-crds").keys() == {"CustomResourceDefinition"}


def test_a_new_configuration_replaces_the_pods(printed):
    Path("c.yaml").write_text(HEADER + "holds: {enabled: false}")
    before, after = printed(), printed("--config=c.yaml")
    assert before["Deployment"]["spec"]["template"] != after["Deployment"]["spec"]["template"]
    settings = yaml.safe_load(after["ConfigMap"]["data"]["config.yaml"])
    assert settings["holds"] == {"enabled": False}
    assert settings["leaderElection"] == {"namespace": "gangline-system", "name": "gangline"}


@pytest.mark.parametrize(
    ("settings", "flags", "complaint"),
    [
        ("", ["--namespace=Not A Name"], "--namespace"),
        ("", ["--namespace="], "--namespace"),
        ("", ["--image="], "is not an image"),
        ("", ["--image=a\nb: c"], "is not an image"),
        ("", ["--crds-only", "--no-crds"], "Give one of them"),
        ("hold: {}", [], "Did you mean 'holds'?"),
        ("leaderElection: {namespace: other}", [], "only the Lease gangline-system/gangline"),
    ],
)
def test_a_mistake_prints_nothing_to_apply(gangline, settings, flags, complaint):
    Path("c.yaml").write_text(HEADER + settings)
    result = gangline("manifests", "--config=c.yaml", *flags)
    assert (result.status, result.out) == (2, "")
    assert complaint in result.err
