from importlib.metadata import version

import pytest
import yaml

from gangline.install import crds, installation
from gangline.model.kinds import COMPOSITE_POD_GROUP, POD_GROUP, QUEUE, WORKLOAD

KINDS = (WORKLOAD, POD_GROUP, COMPOSITE_POD_GROUP, QUEUE)
CRDS = {crd["metadata"]["name"]: crd for crd in yaml.safe_load_all(crds())}


def fields_of(kind):
    return CRDS[kind.resource]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]


def undescribed(fields):
    for name, schema in fields.items():
        if not schema.get("description"):
            yield name
        yield from undescribed(schema.get("items", schema).get("properties", {}))


def test_the_default_image_has_the_version_that_is_installed():
    assert f'image: "gangline:{version("gangline")}"' in installation(None, None, None)


def test_the_stream_holds_our_kinds():
    assert set(CRDS) == {kind.resource for kind in KINDS}


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_of_ours_is_described(kind):
    assert list(undescribed(fields_of(kind))) == ["apiVersion", "kind", "metadata"]


def test_whatever_a_template_holds_is_valid_in_a_group():
    templates = fields_of(WORKLOAD)["spec"]["properties"]["podGroupTemplates"]
    group = fields_of(POD_GROUP)["spec"]["properties"]
    for name, schema in templates["items"]["properties"].items():
        if name != "name":
            assert schema == {key: value for key, value in group[name].items() if key != "default"}
