"""What happens to the text: comments, styles, anchors, lists and JSON."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gangline.converting.files import convert_files
from gangline.converting.targets import Target

SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.yaml"))
SCENARIOS = sorted((Path(__file__).parents[1] / "scenarios").glob("dialects-*.yaml"))
GROUP = """\
apiVersion: scheduling.k8s.io/v1alpha2
kind: PodGroup
metadata: {name: g}
spec:
  schedulingPolicy: {gang: {minCount: 2}}
"""


def converted(text):
    return text.replace("scheduling.k8s.io/v1alpha2", "gangline.dev/v1")


@pytest.mark.parametrize("target", Target)
@pytest.mark.parametrize("sample", SAMPLES + SCENARIOS, ids=lambda path: path.stem)
def test_every_comment_is_kept(convert, sample, target):
    text = sample.read_text()
    assert re.findall("#.*", convert(target, text).text) == re.findall("#.*", text)


@pytest.mark.parametrize("target", ["1.36", "1.37"])
def test_a_round_trip_changes_nothing(convert, target):
    first = convert(target, SAMPLES[0].read_text())
    for other in Target:
        assert convert(target, convert(other, first.text).text).objects == first.objects


@pytest.mark.parametrize(
    "text",
    [
        f"# above\n\n--- # beside\n{GROUP}\n# below\n",
        f"%YAML 1.1\n---\n{GROUP}...\n# after\n---\n---\n{GROUP}",
        f"{GROUP}x: [0644, on, 1e3, ~, null, True, 2026-01-01T00:00:00Z, 'a', \"é\", 12:30]\n",
        f"{GROUP}x:\n  - a: 1   # one\n\n    # two\n    b:\n  - [ {{ c: d }} ]\n",
        f"{GROUP}x: |  # header\n  # text\n\n  more\n\n# comment\nz: >-\n  a\n  b\n",
        f"{GROUP}x: &shared {{a: b}}\nz:\n  <<: *shared\n  c: '# text'\n",
        f"{GROUP}---\napiVersion:   v1\nkind: Secret\ndata:\n       a: [b,\n         c]\n",
    ],
)
def test_only_what_must_change_does(convert, text):
    assert convert("gangline", text).text == converted(text)


def test_a_comment_stays_with_the_line_below_it(convert):
    text = convert("gangline", SAMPLES[0].read_text()).text
    assert "# One per shard.\n    - name: workers" in text
    assert "gangline.dev/pod-group: train-driver\n# Small.\nspec:" in text


def test_an_anchor_is_written_out_only_if_its_uses_now_differ(convert):
    head = "apiVersion: x/v1\nkind: App\n# note\n"
    pod = "spec: {containers: [], schedulingGroup: {podGroupName: g}}"
    assert "b: *pod" in convert("gangline", f"{head}a: &pod\n  {pod}\nb: *pod\n").text
    text = f"{head}a:\n  metadata: &m {{name: 'on'}}\n  {pod}\nb:\n  metadata: *m\n"
    result = convert("gangline", text)
    assert result.objects[0]["a"]["metadata"]["labels"] == {"gangline.dev/pod-group": "g"}
    assert result.objects[0]["b"] == {"metadata": {"name": "on"}}
    assert "# note" in result.text


@pytest.mark.parametrize("name", ["123", "1e3", "no", "y", "null", "0x1f"])
def test_a_name_that_looks_like_another_type_is_quoted(convert, name):
    pod = f"apiVersion: v1\nkind: Pod\nspec: {{schedulingGroup: {{podGroupName: '{name}'}}}}"
    assert f'gangline.dev/pod-group: "{name}"' in convert("gangline", pod).text


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
def test_a_list_stays_a_list(convert, dump):
    items = list(yaml.safe_load_all(SAMPLES[0].read_text()))
    result = convert("1.37", dump({"apiVersion": "v1", "kind": "List", "items": items}))
    assert result.objects[0]["items"] == convert("1.37", SAMPLES[0].read_text()).objects
    assert result.text.startswith("{") == (dump is json.dumps)


def test_a_folder_becomes_one_stream(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(yaml.safe_load(GROUP)))
    (tmp_path / "b.yaml").write_text(GROUP.strip(), encoding="utf-16", newline="\r\n")
    (tmp_path / "values.yaml").write_text("replicas: 2\n")
    text = convert_files([str(tmp_path)], Target.GANGLINE).text
    assert list(yaml.safe_load_all(text)) == [yaml.safe_load(converted(GROUP))] * 2


def test_the_command_keeps_its_streams_apart():
    def run(text):
        command = [sys.executable, "-m", "gangline", "convert", "-", "--to", "gangline"]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    good = run(f"{GROUP}  novel: 1\n")
    assert (good.returncode, good.stdout) == (0, converted(f"{GROUP}  novel: 1\n"))
    assert good.stderr.startswith("warning: <stdin>:1: PodGroup g: spec.novel:")
    bad = run(f"{GROUP}---\nkind: [")
    assert (bad.returncode, bad.stdout) == (2, "")
    assert bad.stderr.startswith("error: <stdin>:")
