import re

import pytest
from msgspec import Struct, structs

from gangline.config import Config, PluginEntry, convert_strictly, load_config
from gangline.errors import InputError

HEADER = "apiVersion: gangline.dev/v1\nkind: SchedulerConfiguration\n"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.yaml"


def test_no_file_gives_the_defaults():
    assert load_config(None) == Config()


@pytest.mark.parametrize("text", ["", "queue:\nplugins:\nbinding: {concurrency: null}"])
def test_empty_sections_keep_their_defaults(file, text):
    file.write_text(HEADER + text)
    assert load_config(file) == structs.replace(Config(), source=str(file))


def test_every_setting(file):
    file.write_text(
        HEADER + "schedulerNames: [a, b]\n"
        "plugins: [{name: p, weight: 2, args: {any: null}}, {name: q, enabled: false}]\n"
        "queue: {initialBackoffSeconds: 1, maxBackoffSeconds: 2, sweepSeconds: 3}\n"
        "binding: {concurrency: 4, prepareTimeoutSeconds: 5, releaseAfterSeconds: 6}\n"
        "leaderElection: {namespace: ns, name: lease, leaseSeconds: 20}\n",
        encoding="utf-16",
    )
    config = load_config(file)
    assert config.scheduler_names == ("a", "b")
    assert config.plugins == (PluginEntry("p", True, 2, {"any": None}), PluginEntry("q", False))
    assert structs.astuple(config.queue) == (1, 2, 3)
    assert structs.astuple(config.binding) == (4, 5, 6, False, False)
    assert structs.astuple(config.leader_election) == ("ns", "lease", 20, 10, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found 0 documents"),
        (f"{HEADER}---\n{HEADER}", "found 2 documents"),
        (HEADER.replace("v1", "v2"), "apiVersion: expected 'gangline.dev/v1'"),
        ("apiVersion: gangline.dev/v1\nkind: Pod", "kind: expected 'SchedulerConfiguration'"),
        (HEADER + "plugin: []", "plugin: unknown key. Did you mean 'plugins'?"),
        (HEADER + "source: x", "source: unknown key"),
        (HEADER + "queue: {sweep_seconds: 1}", "queue.sweep_seconds: unknown key. Did you mean"),
        (HEADER + "plugins: [{name: a, wieght: 1}]", "plugins[0].wieght: unknown key"),
        (HEADER + "plugins: [{weight: 1}]", "plugins[0]: Object missing required field `name`"),
        (HEADER + "plugins: [{name: a, weight: -1}]", "plugins[0].weight: Expected `float` >= 0"),
        (HEADER + "plugins: [{name: a}, {name: a}]", "plugins: 'a' is listed 2 times"),
        (HEADER + "schedulerNames: []", "schedulerNames: Expected `array` of length >= 1"),
        (HEADER + "schedulerNames: a", "schedulerNames: Expected `array`, got `str`"),
        (HEADER + "queue: {sweepSeconds: 0}", "queue.sweepSeconds: Expected `float` > 0"),
        (HEADER + "queue: {initialBackoffSeconds: 11}", "queue: initialBackoffSeconds (11) is"),
        (HEADER + "binding: {concurrency: true}", "binding.concurrency: Expected `int`"),
        (HEADER + "leaderElection: {name: A/b}", "leaderElection.name: expected a name of"),
    ],
)
def test_mistakes_name_the_file_and_field(file, text, message):
    file.write_text(text)
    with pytest.raises(InputError, match=f"^{re.escape(str(file))}.*{re.escape(message)}"):
        load_config(file)


class Fixed(Struct, tag=True):
    limit: int = 0


class Scaled(Struct, tag=True):
    factor: float = 1


class Args(Struct, rename="camel"):
    by_name: dict[str, list[Fixed]] = {}
    rule: Fixed | Scaled | None = None
    inner: "Args | None" = None


def test_nested_arguments_are_converted():
    value = {"byName": {"a": [{"limit": 1}]}, "rule": {"type": "Scaled", "factor": 2}}
    assert convert_strictly(value, Args, "here") == Args({"a": [Fixed(1)]}, Scaled(2))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"byName": {"a": [{"limt": 1}]}}, "byName.a[0].limt: unknown key. Did you mean 'limit'?"),
        ({"rule": {"type": "Scaled", "limit": 1}}, "rule.limit: unknown key. Known: factor."),
        ({"inner": {"inner": {"rul": 1}}}, "inner.inner.rul: unknown key. Did you mean 'rule'?"),
        ({"inner": {"byName": 1}}, "inner.byName: Expected `object`, got `int`"),
        ([], "Expected `object`, got `array`"),
    ],
)
def test_mistakes_in_arguments_are_found_at_any_depth(value, message):
    with pytest.raises(InputError) as caught:
        convert_strictly(value, Args, "here")
    assert str(caught.value) == f"here: {message}"
