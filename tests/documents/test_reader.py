import io
import json
from pathlib import Path

import pytest

from gangline.documents import Document, read_documents
from gangline.errors import InputError

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": {"by": "Zoë"}}}
YAML = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  annotations: {by: Zoë}\n"
JSON = json.dumps(POD)
HEAD = "apiVersion: v1\nkind: Pod\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
ALIAS_TOWER = "a0: &a0 []\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(200))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(content):
    Path("f").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_documents(["f"])


@pytest.mark.parametrize("text", [YAML, json.dumps(POD, indent="\t", ensure_ascii=False)])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_and_line_ends(text, encoding, mark, newline):
    assert read((mark + text.replace("\n", newline)).encode(encoding)) == [Document("f:1", POD)]


@pytest.mark.parametrize(
    ("text", "sources"),
    [
        ("", []),
        ("# nothing\n---\n---\n", []),
        ("apiVersion: v1\nkind: List\nitems: null", []),
        (f"---\n# nothing\n---\n{YAML}---\n{YAML}...\n", ["f:4", "f:10"]),
        (f"{YAML}\ufeff---\n{YAML}", ["f:1", "f:7"]),
        (f"{JSON}{JSON}\n\n{JSON}", ["f:1", "f:1", "f:3"]),
        (f"{JSON}\n---\n{YAML}", ["f:1", "f:3"]),
        (f"[{JSON}, {JSON}]", ["f:1, item 1", "f:1, item 2"]),
        (f"apiVersion: v1\nitems:\n- {JSON}\n- {JSON}\nkind: List\n", ["f:3", "f:4"]),
        (f"kind: List\nitems:\n- kind: List\n  items: [{JSON}]", ["f:3, item 1"]),
        (
            json.dumps(POD | {"kind": "PodList", "items": [{"metadata": POD["metadata"]}]}),
            ["f:1, item 1"],
        ),
    ],
)
def test_streams_and_lists(text, sources):
    assert read(text) == [Document(source, POD) for source in sources]


def test_an_unrelated_kind_passes_through_even_if_it_is_named_like_a_list():
    body = {"apiVersion": "example.com/v1", "kind": "AllowList", "spec": {}}
    assert read(json.dumps(body))[0].body == body


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2026-01-01T00:00:00Z", "2026-01-01T00:00:00Z"),
        ("12:30", "12:30"),
        ("100m", "100m"),
        ("=", "="),
        ("y", "y"),
        ("yes", True),
        ("Off", False),
        ("oN", "oN"),
        ("'yes'", "yes"),
        ("~", None),
        ("1e3", 1000),
        ("2.0", 2),
        (".5", 0.5),
        ("._5", "._5"),
        ("0644", 420),
        ("0o17", 15),
        ("08", 8),
        ("0x1F", 31),
        ("1_000", 1000),
        ("1e999", "1e999"),
        ("!!str 5", "5"),
        ("!!int '5'", 5),
        ("!!binary aGk=", "hi"),
        ("!Ref 5", "5"),
        ("{1: a, on: b, 1.5: c}", {"1": "a", "true": "b", "1.5": "c"}),
        ("{<<: {a: 1, b: 2}, a: 5}", {"a": 5, "b": 2}),
        ("{a: 5, <<: {a: 1}}", {"a": 1}),
        ("{<<: [{a: 9}, {a: 1, b: 2}]}", {"a": 9, "b": 2}),
        ("[&x {a: 1}, *x]", [{"a": 1}, {"a": 1}]),
    ],
)
def test_values_are_read_as_kubectl_reads_them(text, value):
    found = read(f"{HEAD}value: {text}")[0].body["value"]
    assert (type(found), found) == (type(value), value)


def test_half_a_surrogate_pair_is_replaced():
    text = r'{"apiVersion": "v1", "kind": "X", "a": "\ud83d \ud83d\ude00 \\ud83d"}'
    assert read(text)[0].body["a"] == "\ufffd \U0001f600 \\ud83d"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("kind: Pod", "f:1: not a Kubernetes object: it has no apiVersion"),
        ("hello", "f:1: not a Kubernetes object: expected a mapping"),
        ("apiVersion: 1\nkind: Pod", "f:1: apiVersion: expected text"),
        ("kind: LIST\nitems: []", "f:1: kind: there is no 'LIST'. Did you mean List"),
        (f"// A pod\n{json.dumps(POD, indent=2)}", "Neither YAML nor JSON has // comments"),
        ("kind: List\nitems: 5", "f:1: List: items: expected a list"),
        ("kind: List\nitems:\n- a: b", "f:3: not a Kubernetes object"),
        (YAML + YAML, "f:6: apiVersion: duplicate key. Is a '---' missing"),
        (HEAD + "spec:\n- a: 1\n  a: 2", r"f:5: spec\[0\].a: duplicate key"),
        ('\n{"s": [1, {"a": 1,\n"a": 2}]}', r"f:2: s\[1\].a: duplicate key"),
        ('{"a": 1}\n{"a":\nNaN}', "f:2: a: NaN is not a finite number"),
        ('{"a": ' + "9" * 5000 + "}", "f:1: a: 9+... is not a finite number"),
        ('{"a": 1\n"b": 2}', "f:2: not valid JSON"),
        (HEAD + "a: .inf", "f:3: a: .inf is not a finite number"),
        (HEAD + "a: !!int x", "f:3: a: 'x' is not a valid !!int"),
        (HEAD + "a:\n\tb: 1", "f:4: .*Indent with spaces"),
        (HEAD + "a:\n\xa0\xa0b: 1", "f:4: .*no-break space"),
        ("apiVersion:\xa0v1\nkind: Pod", "f:2: .*no-break space"),
        (f"```yaml\n{YAML}```", "f:1: .*Markdown"),
        (HEAD + "a: {{ .Values.a }}", "f:3: a: .*template"),
        (HEAD + "a: \x1b[31m", "f:3: .*control characters"),
        (HEAD + "a: &a [*a]", r"f:3: a\[0\]: \*a needs a complete &a"),
        (HEAD + "<<: 5", "f:3: <<: only a mapping"),
        (YAML.encode("cp1252"), "f:5: byte 0xeb is not UTF-8"),
        (YAML.encode("utf-16")[:-1], "f:5: byte 0x0a is not UTF-16"),
        (b"\xef\xbb\xbf" + YAML.encode("cp1252"), "f:5: byte 0xeb is not UTF-8"),
        (BOMB, "aliases expand to more than 5,000,000 values"),
        (f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 1000}]", "aliases expand"),
        (ALIAS_TOWER, "nested more than 100 levels"),
        ("[" * 10**6, "nest"),
        ("- " * 10**6, "nest"),
        ("[" * 101 + "]" * 101, "nested more than 100 levels"),
        ('{"a":' * 10**5, "nested more than 100 levels"),
        ('{"a":' * 101 + "1" + "}" * 101, "nested more than 100 levels"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_bad_input_is_refused_with_its_place_and_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_file_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr("gangline.documents.reader.MAX_FILE_BYTES", 2**20)
    with pytest.raises(InputError, match="f: larger than 1 MiB"):
        read("#" * (2**20 + 1))


@pytest.mark.parametrize(
    ("path", "message"),
    [("nowhere", "nowhere: cannot be read"), (".", "has no .yaml"), ("", "name is empty")],
)
def test_a_path_without_manifests_is_refused(path, message):
    with pytest.raises(InputError, match=message):
        read_documents([path])


def test_folders_are_read_in_order_and_other_files_are_skipped(caplog):
    for name in ("d/z.json", "d/b/c.YML", "d/a.yaml", "d/notes.txt", "d/.git/x.yaml", "d/._a.yaml"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(JSON)
    Path("d/values.yaml").write_text("replicas: 3")
    sources = [document.source for document in read_documents(["d"])]
    assert sources == ["d/a.yaml:1", "d/b/c.YML:1", "d/z.json:1"]
    assert "d/values.yaml:1: skipped" in caplog.text


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(YAML.encode("utf-16"))))
    assert read_documents(["-"]) == [Document("<stdin>:1", POD)]


@pytest.mark.parametrize(
    ("metadata", "description"),
    [
        ({"name": "a-0", "namespace": "default"}, "jobs.yaml:12: Pod default/a-0"),
        ({"name": "a\nb"}, r"jobs.yaml:12: Pod a\nb"),
        (5, "jobs.yaml:12: Pod"),
    ],
)
def test_describe(metadata, description):
    assert Document("jobs.yaml:12", POD | {"metadata": metadata}).describe() == description
