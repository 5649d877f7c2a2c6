"""What the API server accepts and refuses for the gangline.dev kinds."""

import pytest

from gangline.model.kinds import COMPOSITE_POD_GROUP, POD_GROUP, WORKLOAD
from gangline.testing import ApiError

pytestmark = pytest.mark.any_cluster

GANG = {"schedulingPolicy": {"gang": {"minCount": 2}}}
BASIC = {"schedulingPolicy": {"basic": {}}}
COMPOSITE = {"schedulingPolicy": {"gang": {"minGroupCount": 2}}}
REFERENCE = {
    "podGroupTemplateRef": {"workload": {"workloadName": "w", "podGroupTemplateName": "t"}}
}


def topology(*levels):
    return {"schedulingConstraints": {"topology": list(levels)}}


def claims(*entries):
    return {"resourceClaims": list(entries)}


def templates(*specs):
    return {"podGroupTemplates": [{"name": f"t{i}", **spec} for i, spec in enumerate(specs)]}


OPTIONAL = {
    **topology({"key": "example.com/block", "mode": "Required"}, {"key": "a", "mode": "Preferred"}),
    **claims(
        {"name": "a", "resourceClaimName": "c"}, {"name": "b", "resourceClaimTemplateName": "t"}
    ),
    "disruptionMode": "PodGroup",
    "priorityClassName": "high",
    "priority": -5,
    "preemptionPolicy": "Never",
}
COMPOSITE_OPTIONAL = {key: value for key, value in OPTIONAL.items() if key != "resourceClaims"}
LINKS = REFERENCE | {"parentCompositePodGroupName": "parent"}
OWNER = {"controllerRef": {"apiGroup": "batch", "kind": "Job", "name": "train"}}


def manifest(kind, spec):
    metadata = {"name": "x"}
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}


def create(api, kind, spec):
    return api.create(manifest(kind, spec), fieldValidation="Strict")["spec"]


def change(api, kind, spec):
    return api.patch(kind, "x", {"spec": spec})["spec"]


@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        (POD_GROUP, GANG | OPTIONAL | LINKS),
        (COMPOSITE_POD_GROUP, COMPOSITE | COMPOSITE_OPTIONAL | LINKS),
        (WORKLOAD, OWNER | templates(GANG | OPTIONAL, BASIC)),
    ],
)
def test_every_field_is_kept(api, kind, spec):
    assert create(api, kind, spec) == spec


def test_only_the_modes_have_defaults(api):
    expected = GANG | topology({"key": "rack", "mode": "Required"}) | {"disruptionMode": "Pod"}
    assert create(api, POD_GROUP, GANG | topology({"key": "rack"})) == expected


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
@pytest.mark.parametrize(
    ("kind", "spec"),
    [
        (POD_GROUP, GANG | {"podGroupTemplateRef": None, "schedulingConstraints": None}),
        (WORKLOAD, templates(GANG | {"schedulingConstraints": None})),
    ],
)
def test_nulls_of_upstream_dumps_can_be_applied_twice(control_plane, kubectl, kind, spec, flags):
    file = control_plane.write_yaml("dump", manifest(kind, spec))
    for _ in range(2):
        kubectl("apply", *flags, f"--filename={file}")


INVALID_SHARED_FIELDS = [
    ({"schedulingPolicy": {}}, "exactly one of basic and gang"),
    ({"schedulingPolicy": {"basic": {}, "gang": {"minCount": 1}}}, "exactly one of basic and gang"),
    ({"schedulingPolicy": {"gang": {}}}, "minCount: Required"),
    ({"schedulingPolicy": {"gang": {"minCount": 0}}}, "greater than or equal to 1"),
    ({"schedulingPolicy": {"gang": {"minCount": 2**31}}}, "minCount"),
    (BASIC | {"disruptionMode": "PodGroup"}, "needs the gang policy"),
    (GANG | {"disruptionMode": "All"}, "Unsupported value"),
    (GANG | {"preemptionPolicy": "Always"}, "Unsupported value"),
    (GANG | {"priority": 1_000_000_001}, "less than or equal"),
    (GANG | {"priorityClassName": "Not A Name"}, "should match"),
    (GANG | topology({"key": "not a key"}), "should match"),
    (GANG | topology({"key": "a", "mode": "Soft"}), "Unsupported value"),
    (GANG | topology({"key": "a"}, {"key": "a", "mode": "Preferred"}), "only once"),
    (GANG | topology(*({"key": key} for key in "abcdefghi")), "at most 8"),
    (GANG | claims({"name": "a"}), "exactly one of resourceClaimName"),
    (GANG | claims(*[{"name": "a", "resourceClaimName": "c"}] * 2), "Duplicate"),
    (GANG | claims(*({"name": name, "resourceClaimName": "c"} for name in "abcde")), "at most 4"),
]


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        *((POD_GROUP, spec, message) for spec, message in INVALID_SHARED_FIELDS),
        *((WORKLOAD, templates(spec), message) for spec, message in INVALID_SHARED_FIELDS),
        (POD_GROUP, {}, "set schedulingPolicy, or podGroupTemplateRef"),
        (POD_GROUP, {"podGroupTemplateRef": None}, "set schedulingPolicy, or podGroupTemplateRef"),
        (POD_GROUP, {"podGroupTemplateRef": {}}, "workload: Required"),
        (WORKLOAD, templates(), "at least 1"),
        (WORKLOAD, templates(*[GANG] * 9), "at most 8"),
        (WORKLOAD, templates(GANG, GANG | {"name": "t0"}), "Duplicate"),
        (WORKLOAD, templates(GANG) | {"controllerRef": {"kind": "Job"}}, "name: Required"),
        (COMPOSITE_POD_GROUP, {}, "schedulingPolicy: Required"),
        (COMPOSITE_POD_GROUP, GANG, "minCount"),
        (COMPOSITE_POD_GROUP, {"schedulingPolicy": {}}, "exactly one of basic and gang"),
    ],
)
def test_invalid_objects_are_refused(api, kind, spec, message):
    with pytest.raises(ApiError, match=message):
        create(api, kind, spec)


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        (POD_GROUP, GANG | OPTIONAL, {"schedulingPolicy": {"gang": {"minCount": 5}}}),
        (COMPOSITE_POD_GROUP, COMPOSITE, {"schedulingPolicy": {"gang": {"minGroupCount": 1}}}),
        (WORKLOAD, templates(GANG), templates({"schedulingPolicy": {"gang": {"minCount": 5}}})),
    ],
)
def test_the_minimum_can_change(api, kind, before, after):
    create(api, kind, before)
    assert after.items() <= change(api, kind, after).items()


@pytest.mark.parametrize("field", OPTIONAL | LINKS)
@pytest.mark.parametrize("added", [True, False], ids=["added", "removed"])
def test_other_fields_are_immutable(api, field, added):
    setting = {field: (OPTIONAL | LINKS)[field]}
    before, after = ({}, setting) if added else (setting, {field: None})
    cases = [(POD_GROUP, GANG | before, after)]
    if field != "resourceClaims":
        cases.append((COMPOSITE_POD_GROUP, COMPOSITE | before, after))
    if field in OPTIONAL:
        cases.append((WORKLOAD, templates(GANG | before), templates(GANG | after)))
    for kind, spec, patch in cases:
        create(api, kind, spec)
        with pytest.raises(ApiError, match=f"{field}: .*immutable"):
            change(api, kind, patch)


@pytest.mark.parametrize(
    ("kind", "before", "after", "message"),
    [
        (POD_GROUP, GANG, {"schedulingPolicy": {"gang": None, "basic": {}}}, "cannot change"),
        (POD_GROUP, GANG | REFERENCE, {"schedulingPolicy": None}, "cannot be removed"),
        (POD_GROUP, GANG | topology({"key": "a"}), topology({"key": "b"}), "immutable"),
        (POD_GROUP, REFERENCE | {"priority": 1}, GANG | {"priority": 2}, "immutable"),
        (POD_GROUP, REFERENCE, GANG | {"podGroupTemplateRef": None}, "immutable"),
        (WORKLOAD, templates(GANG), templates(BASIC), "cannot change"),
        (WORKLOAD, templates(GANG), templates(GANG, GANG), "cannot be added"),
        (WORKLOAD, templates(GANG), templates(GANG | {"name": "other"}), "renamed"),
        (WORKLOAD, templates(GANG), OWNER, "immutable"),
    ],
)
def test_invalid_changes_are_refused(api, kind, before, after, message):
    create(api, kind, before)
    with pytest.raises(ApiError, match=message):
        change(api, kind, after)


def test_a_group_is_filled_in_from_its_template_once(api):
    create(api, POD_GROUP, REFERENCE | {"schedulingConstraints": None})
    assert change(api, POD_GROUP, GANG | OPTIONAL) == REFERENCE | GANG | OPTIONAL
    with pytest.raises(ApiError, match="immutable"):
        change(api, POD_GROUP, {"priority": 7})


@pytest.mark.parametrize(
    ("kind", "spec", "short_name"),
    [(POD_GROUP, GANG, "gangs"), (COMPOSITE_POD_GROUP, COMPOSITE, "compositegangs")],
)
def test_kubectl_shows_the_status(api, kubectl, kind, spec, short_name):
    condition = {
        "type": "PodGroupScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "message": "1 of 2 pods fit",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
        "observedGeneration": 1,
    }
    status = {"bound": 0, "members": 3, "conditions": [condition]}
    if kind is POD_GROUP:
        status["resourceClaimStatuses"] = [{"name": "a", "resourceClaimName": "x-a"}]
    create(api, kind, spec)
    assert api.patch(kind, "x", {"status": status}, subresource="status")["status"] == status
    header, row = kubectl("get", short_name).splitlines()
    assert header.split() == ["NAME", "MIN", "BOUND", "STATUS", "AGE"]
    assert row.split()[:4] == ["x", "2", "0", "Unschedulable"]
    assert "1 of 2 pods fit" in kubectl("get", short_name, "--output=wide")


def test_kubectl_explains_the_fields(kubectl):
    assert "start together" in kubectl("explain", "gang.spec.schedulingPolicy.gang.minCount")
