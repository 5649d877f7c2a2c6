from typing import NamedTuple

import pytest

from gangline.converting.files import convert_files
from gangline.converting.targets import Target
from gangline.documents.yaml_parser import parse_yaml


class Result(NamedTuple):
    text: str
    warnings: str

    @property
    def objects(self):
        return [parsed.value for parsed in parse_yaml(self.text) if parsed.value]

    def named(self, kind):
        return {each["metadata"]["name"]: each for each in self.objects if each["kind"] == kind}


@pytest.fixture
def convert(tmp_path):
    """Converts the documents, and checks that converting the result changes nothing."""

    def once(target, text):
        (file := tmp_path / "in.yaml").write_text(text, encoding="utf-8")
        return convert_files([str(file)], Target(target))

    def run(target, *documents):
        output = once(target, "\n---\n".join(documents))
        assert once(target, output.text).text == output.text
        return Result(output.text, "\n".join(output.warnings))

    return run
