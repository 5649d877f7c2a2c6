"""The API server takes the custom resources of every release whole, under today's CRDs."""

from pathlib import Path

import pytest
import yaml

STORED = Path(__file__).parent.parent / "tests" / "stored"


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("*/resources.yaml")), ids=lambda path: path.parent.name
)
def test_no_field_is_refused_or_dropped(api, path):
    for body in yaml.safe_load_all(path.read_text()):
        stored = api.create(body, fieldValidation="Strict")
        assert stored["spec"] == body["spec"]
        if status := body.get("status"):
            kind, name = api.kind(body["apiVersion"], body["kind"]), body["metadata"]["name"]
            assert (
                api.patch(kind, name, {"status": status}, subresource="status")["status"] == status
            )
