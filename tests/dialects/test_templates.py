import pytest

from gangline.dialects.templates import filled_spec

GANG = {"schedulingPolicy": {"gang": {"minCount": 2}}}
REF = {"podGroupTemplateRef": {"workload": {"workloadName": "w", "podGroupTemplateName": "t"}}}
WHOLE = {"disruptionMode": "PodGroup"}


@pytest.mark.parametrize(
    ("own", "template", "added"),
    [
        ({}, GANG | {"priority": 0}, GANG | {"priority": 0}),
        ({}, GANG | {"schedulingConstraints": None}, GANG),
        ({"priority": 0}, GANG | {"priority": 5}, GANG),
        ({"disruptionMode": "Pod"}, GANG | WHOLE, GANG | WHOLE),
        (WHOLE, GANG | {"disruptionMode": "Pod"}, GANG),
        ({"schedulingPolicy": {"basic": {}}}, GANG | WHOLE, {}),
        ({}, GANG | {"name": "other"}, None),
        ({}, {}, None),
    ],
)
def test_the_fields_that_a_template_adds(own, template, added):
    workload = {"spec": {"podGroupTemplates": [{"name": "t"} | template]}}
    assert filled_spec(REF | own, workload) == added


@pytest.mark.parametrize("spec", [None, "x", {"podGroupTemplates": 3}, {"podGroupTemplates": [3]}])
def test_a_malformed_workload_has_no_template(spec):
    assert filled_spec(REF, {"spec": spec}) is None
