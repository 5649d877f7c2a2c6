"""A real API server accepts what `gangline convert --to gangline` writes."""

from pathlib import Path

import pytest
import yaml

from gangline.converting.files import convert_files
from gangline.converting.targets import Target

SAMPLES = sorted((Path(__file__).parents[1] / "tests/converting/samples").glob("*.yaml"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_the_server_accepts_every_object_and_field(api, sample):
    manifests = list(yaml.safe_load_all(convert_files([str(sample)], Target.GANGLINE).text))
    assert "PodGroup" in {manifest["kind"] for manifest in manifests}
    for manifest in manifests:
        api.create(manifest, fieldValidation="Strict", dryRun="All")
