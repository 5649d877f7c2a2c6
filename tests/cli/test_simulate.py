import json
from pathlib import Path

import pytest
import yaml

from gangline.testing import gang, node, pod, pod_group, priority_class

CLUSTER = [node("n"), *gang("g", 2, gpus=4), pod("late", gpus=1), pod("old", node="n")]
TEXT = yaml.safe_dump_all(CLUSTER)
UNRELATED = "{apiVersion: longhorn.io/v1, kind: Node, metadata: {name: n}, spec: 3}"
WHY = "0 of 1 pods fit: 1 node lacks nvidia.com/gpu"
HEADER = "apiVersion: gangline.dev/v1\nkind: SchedulerConfiguration\n"


@pytest.fixture
def simulate(gangline):
    def run(content, *flags):
        text = yaml.safe_dump_all(content) if isinstance(content, list) else content
        Path("in.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return gangline("simulate", "in.yaml", *flags)

    return run


def outcome(result):
    assert result.status == 0, result.err
    return json.loads(result.out)


def created(manifest, time):
    return manifest | {"metadata": manifest["metadata"] | {"creationTimestamp": time}}


def test_json_holds_new_bindings_only(simulate):
    printed = outcome(simulate(CLUSTER, "-o", "json"))
    assert printed["bindings"] == {"default/g-0": "n", "default/g-1": "n"}
    assert printed["evictions"] == []
    assert printed["pending"] == {"default/late": WHY}


def test_the_table(simulate):
    result = simulate(CLUSTER)
    assert (result.status, result.err) == (0, "")
    assert result.out.splitlines() == [
        "POD            RESULT    NODE OR REASON",
        "default/g-0    Bound     n",
        "default/g-1    Bound     n",
        f"default/late   Pending   {WHY}",
        "",
        "2 bound, 0 evicted, 1 pending",
    ]


def dump():
    extras = {"creationTimestamp": None, "managedFields": [{"fieldsV1": {"f:spec": {}}}]}
    items = [each | {"metadata": each["metadata"] | extras} for each in CLUSTER]
    return {"apiVersion": "v1", "kind": "List", "items": items, "metadata": {"resourceVersion": ""}}


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(TEXT.encode("utf-8-sig"), id="BOM"),
        pytest.param(TEXT.replace("\n", "\r\n"), id="CRLF"),
        pytest.param(TEXT.replace("\n", "\r\n").encode("utf-16"), id="PowerShell"),
        pytest.param(f"\ufeff{TEXT}".encode("utf-16-be"), id="UTF-16 BE"),
        pytest.param(f"---\n# nothing\n---\n{TEXT}---\n---\n", id="empty documents"),
        pytest.param(f"{TEXT}---\n{UNRELATED}", id="other kinds"),
        pytest.param([dump()], id="YAML dump"),
        pytest.param(json.dumps(dump(), indent=4), id="JSON dump"),
    ],
)
def test_files_as_people_save_them(simulate, content):
    assert simulate(content, "-o", "json") == simulate(TEXT, "-o", "json")


def test_an_empty_file_is_pointed_out(simulate):
    result = simulate("")
    assert result.status == 0
    assert "in.yaml holds no objects" in result.err


def test_folders_and_standard_input_add_up(gangline, simulate):
    Path("nodes").mkdir()
    Path("nodes/n.json").write_text(json.dumps(CLUSTER[0]))
    pods = yaml.safe_dump_all(CLUSTER[1:]).encode()
    assert gangline("simulate", "nodes", "-", stdin=pods) == simulate(CLUSTER)


@pytest.mark.parametrize(
    ("names", "bound"), [((), "abc"), (("x",), "a"), (("x", "default-scheduler"), "ac")]
)
def test_scheduler_names(simulate, names, bound):
    pods = [pod("a", scheduler="x"), pod("b", scheduler="y"), pod("c", scheduler=None)]
    flags = [f"--scheduler-name={name}" for name in names]
    printed = outcome(simulate([node("n"), *pods], "-o", "json", *flags))
    assert (list(printed["bindings"]), printed["pending"]) == ([f"default/{n}" for n in bound], {})


def test_pods_go_by_priority_then_age_then_input_order(simulate):
    pods = [
        pod("fifth"),
        pod("a-sixth"),
        created(pod("third"), "2026-01-02T00:00:00Z"),
        created(pod("fourth"), "2026-01-02T00:00:00Z"),
        created(pod("second"), "2026-01-01T00:00:00Z"),
        pod("first", priority=1),
    ]
    bindings = outcome(simulate([node("n"), *pods], "-o", "json"))["bindings"]
    order = ["first", "second", "third", "fourth", "fifth", "a-sixth"]
    assert list(bindings) == [f"default/{name}" for name in order]


@pytest.mark.parametrize("now", ["2026-01-31T12:00:00Z", "1999-01-31T12:00:00+02:00", "2026-01-31"])
def test_now_takes_a_time(simulate, now):
    assert simulate(CLUSTER, "--now", now) == simulate(CLUSTER)


def test_the_configuration_is_used(simulate):
    Path("c.yaml").write_text(HEADER + "plugins: [{name: packing, args: {strategy: Spread}}]")
    result = simulate([node("a"), node("b"), *gang("g", 2)], "--config=c.yaml", "-o", "json")
    assert set(outcome(result)["bindings"].values()) == {"a", "b"}


@pytest.mark.parametrize(
    ("content", "flags", "complaint"),
    [
        ("a: [", [], "in.yaml"),
        (b"\x89PNG\r\n\x1a\n\x00\xff", [], "in.yaml"),
        ([pod("p", cpu="lots")], [], "requests[cpu]: 'lots' is not a quantity"),
        ([pod("p", priorityClassName="high")], [], "no PriorityClass 'high'"),
        ([pod_group("g", 0)], [], "minCount"),
        ([pod_group("g", 1) | {"apiVersion": "gangline.dev/v2"}], [], "expected gangline.dev/v1"),
        (CLUSTER, ["missing.yaml"], "missing.yaml"),
        (CLUSTER, ["--config=missing.yaml"], "missing.yaml"),
        (CLUSTER, ["--now=yesterday"], "--now: 'yesterday' is not a time"),
        (CLUSTER, ["--now="], "--now: '' is not a time"),
        (CLUSTER, ["-o", "xml"], "xml"),
    ],
)
def test_bad_input_exits_with_2(simulate, content, flags, complaint):
    result = simulate(content, *flags)
    assert (result.status, result.out) == (2, "")
    assert complaint in result.err


@pytest.mark.parametrize("flags", [[], ["-o", "json"]])
@pytest.mark.parametrize(
    "place",
    [
        lambda text: [node(text), pod("p")],
        lambda text: [node("n"), pod(text)],
        lambda text: [node("n"), pod("p", group=text)],
        lambda text: [node("n", taints=[{"key": text, "effect": "NoSchedule"}]), pod("p")],
        lambda text: [pod(text, cpu="lots")],
        lambda text: [pod("p", overhead={text: "lots"})],
        lambda text: [pod_group("g", 1, **{text: 1})],
        lambda text: [pod("p", runtimeClassName=text)],
        lambda text: [pod("p", priorityClassName="absent"), priority_class(text, 1)],
    ],
)
def test_control_characters_stay_text(simulate, place, flags):
    result = simulate(place("a\x1b[2J\x9b\u202e\r\nforged"), *flags)
    lines = (result.out + result.err).split("\n")
    assert any("forged" in line for line in lines)
    assert all(line.isprintable() and not line.startswith("forged") for line in lines)
