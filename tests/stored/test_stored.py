"""What users stored under a release opens whole, and means the same, in every later one.

Each folder here is frozen: never edit its files. A release that adds a field adds a folder.
"""

from datetime import datetime
from pathlib import Path

import msgspec
import pytest
import yaml

from gangline.config import load_config
from gangline.dialects.catalogue import READERS
from gangline.dialects.templates import filled_spec
from gangline.documents import read_documents
from gangline.engine.framework.registry import Plugins
from gangline.testing import simulate
from tests.recovering_driver import RecoveringDriver
from tests.surface.cluster import crds
from tests.surface.schemas import fields, schema_of
from tests.surface.settings import built_ins, config_schema

STORED = Path(__file__).parent
FIRST = STORED / "0.1"
NOON = datetime.fromisoformat("2026-01-31T12:00:00Z").timestamp()


def bodies(path):
    return [document.body for document in read_documents([str(path)])]


def of_every_release(name):
    return [body for path in sorted(STORED.glob(f"*/{name}")) for body in bodies(path)]


def paths(value, path=""):
    if isinstance(value, list):
        return {each for item in value for each in paths(item, f"{path}[]")}
    found = set()
    for key, item in value.items() if isinstance(value, dict) else ():
        inner = f"{path}.{key}".removeprefix(".")
        found |= {inner, *paths(item, inner)}
    return found


def declared(schema):
    return {path for path, _, _ in fields(schema)}


def projected(value, onto):
    """`value` without the fields that `onto` lacks, such as those that were added since."""
    if isinstance(onto, dict):
        return {key: projected(value[key], each) for key, each in onto.items()}
    if isinstance(onto, list):
        return [projected(*pair) for pair in zip(value, onto, strict=True)]
    return value


def group(name):
    body = next(x for x in bodies(FIRST / "resources.yaml") if x["metadata"]["name"] == name)
    wanted = (body["apiVersion"], body["kind"])
    reader = next(x for x in READERS if (x.kind.api_version, x.kind.name) == wanted)
    record = reader.read(msgspec.json.encode(body))
    assert not record.problem
    return record.value


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/configuration.yaml")), ids=lambda path: path.parent.name
)
def test_a_configuration_keeps_every_value_and_starts(path):
    written = yaml.safe_load(path.read_text())
    del written["apiVersion"], written["kind"]
    config = load_config(path)
    assert projected(msgspec.to_builtins(config), written) == written
    weights = Plugins(config).weights
    enabled = [each["name"] for each in written["plugins"] if each.get("enabled", True)]
    assert list(weights)[: len(enabled)] == enabled


def test_every_setting_is_in_a_frozen_configuration():
    configurations = of_every_release("configuration.yaml")
    assert declared(config_schema()) <= set().union(*map(paths, configurations))
    entries = [entry for each in configurations for entry in each["plugins"]]
    for name, plugin in built_ins().items():
        given = [paths(each.get("args")) for each in entries if each["name"] == name]
        assert given and declared(schema_of(plugin.Args)) <= set().union(*given), name


@pytest.mark.parametrize("crd", crds(), ids=lambda crd: crd["spec"]["names"]["kind"])
def test_the_frozen_resources_have_exactly_the_fields_of_the_crd(crd):
    """The API server would drop a field that the CRD has lost."""
    spec = crd["spec"]
    for version in spec["versions"]:
        wanted = (f"{spec['group']}/{version['name']}", spec["names"]["kind"])
        stored = [
            paths(body | {"metadata": {}})
            for body in of_every_release("resources.yaml")
            if (body["apiVersion"], body["kind"]) == wanted
        ]
        schema = version["schema"]["openAPIV3Schema"]
        maps = tuple(f"{path}." for path, x, _ in fields(schema) if "additionalProperties" in x)
        assert {x for x in set().union(*stored) if not x.startswith(maps)} == declared(schema)


@pytest.mark.parametrize(
    ("name", "minimum", "parent"), [("workers", 4, "replica"), ("replica", 2, "service")]
)
def test_a_gang_keeps_its_rules(name, minimum, parent):
    read = group(name)
    assert (read.minimum, read.parent.name, read.composite) == (minimum, parent, name == "replica")
    levels = [(level.key, level.required) for level in read.topology]
    assert levels == [("example.com/block", True), ("example.com/rack", False)]
    assert (read.priority, read.priority_class) == (100, "high")
    assert (read.may_preempt, read.evicted_whole) == (False, True)
    assert (read.status.members, read.status.bound) == (4, 3)


@pytest.mark.parametrize("name", ["helpers", "service"])
def test_a_basic_group_keeps_its_rules(name):
    read = group(name)
    assert (read.minimum, read.may_preempt, read.evicted_whole) == (None, True, False)


def test_a_pod_group_keeps_its_claims_origin_and_status():
    read = group("workers")
    claims = [(each.name, each.claim, each.template) for each in read.claims]
    assert claims == [("link", "workers-link", "fabric"), ("cache", "shared-cache", "")]
    assert read.made_for == ("jobs.batch", "default", "train", "job-uid")
    assert read.degraded_since == NOON + 3600
    status = bodies(FIRST / "resources.yaml")[1]["status"]
    assert projected(msgspec.to_builtins(read.status), status) == status


def test_a_workload_still_fills_in_a_group():
    workload, whole, *_ = bodies(FIRST / "resources.yaml")
    own = {x: whole["spec"][x] for x in ("podGroupTemplateRef", "parentCompositePodGroupName")}
    assert own | filled_spec(own, workload) == whole["spec"]


def test_an_attempt_of_an_earlier_release_is_released_at_its_deadline():
    driver = RecoveringDriver(*bodies(FIRST / "half-started.yaml"))
    driver.now = NOON
    driver.run(59)
    assert driver.degraded("g").startswith("HalfStarted")
    assert driver.deleted == []
    driver.run(2)
    assert driver.deleted == ["g-0"]


def test_an_attempt_that_an_earlier_release_marked_as_completed_is_left_alone():
    driver = RecoveringDriver(*bodies(FIRST / "completed.yaml"))
    driver.now = NOON
    driver.run(61)
    assert driver.degraded("g").startswith("BelowMinimum")
    assert driver.deleted == []


def test_a_snapshot_leads_to_the_same_decisions():
    """Each decision is forced by a hard rule, so a change of scores cannot move it."""
    outcome = simulate(bodies(FIRST / "snapshot.yaml"))
    urgent = {node for pod, node in outcome.bindings.items() if "urgent" in pod}
    assert urgent == {"a1", "a2"}
    assert outcome.bindings["default/with-device"] == "b1"
    assert outcome.bindings["default/with-volume"] == "b1"
    assert sorted(outcome.evictions) == ["default/running-0", "default/running-1"]
    waiting = ["default/too-big-0", "default/too-big-1", "default/untolerated"]
    assert outcome.reasons == dict.fromkeys(waiting, "Unschedulable")
