"""`connect` sends nothing, so these need no server."""

import os
import sys

import pytest
import yaml

from gangline.cli import connection
from gangline.errors import StartupError
from gangline.kube import credentials
from gangline.kube.client import connect


@pytest.fixture(autouse=True)
def no_ambient_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path / "service-account")


def write(path, name="one", user=None, cluster=None, **context):
    cluster = {"server": "https://127.0.0.1:1/", **(cluster or {})}
    content = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user or {"token": "s3cret"}}],
    }
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    return path


async def refusal(path, **options):
    with pytest.raises(StartupError) as raised:
        async with connect(path, **options):
            pass
    assert "s3cret" not in str(raised.value)
    return str(raised.value)


async def test_the_usual_file_is_the_last_resort(tmp_path):
    assert "Pass --kubeconfig" in await refusal(None)
    write(tmp_path / ".kube" / "config")
    async with connect(None) as client:
        assert (client.host, client.namespace) == ("https://127.0.0.1:1", None)


async def test_the_first_listed_file_chooses_the_context(tmp_path, monkeypatch):
    files = [write(tmp_path / name, name, namespace=name) for name in ("one", "two")]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [tmp_path / "absent", *files])))
    async with connect(None) as first, connect(None, context="two") as second:
        assert (first.namespace, second.namespace) == ("one", "two")


async def test_a_pod_without_a_token_is_told_how_to_get_one(monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert "automountServiceAccountToken" in await refusal(None)


async def test_an_error_in_the_body_comes_out_as_it_is(tmp_path):
    with pytest.raises(KeyError):
        async with connect(write(tmp_path / "config")):
            raise KeyError


async def test_a_missing_file_is_named(tmp_path):
    assert "does not exist" in await refusal(tmp_path / "absent")


@pytest.mark.parametrize(
    ("context", "hint"), [("stagin", "Did you mean 'staging'?"), ("other", "Known: staging.")]
)
async def test_an_unknown_context_is_named_with_the_likely_one(tmp_path, context, hint):
    message = await refusal(write(tmp_path / "config", "staging"), context=context)
    assert message.endswith(f"has no context {context!r}. {hint}")


@pytest.fixture
def in_a_pod(monkeypatch):
    credentials.SERVICE_ACCOUNT.mkdir()
    (credentials.SERVICE_ACCOUNT / "token").write_text("s3cret")
    (credentials.SERVICE_ACCOUNT / "namespace").write_text("of-the-pod")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")


def test_in_a_pod_only_the_scheduler_prefers_the_service_account(in_a_pod, tmp_path, monkeypatch):
    assert credentials.find_source(None, None, in_cluster_first=False).namespace == "of-the-pod"
    monkeypatch.setenv("KUBECONFIG", str(write(tmp_path / "config", namespace="mine")))
    assert credentials.find_source(None, None, in_cluster_first=False).namespace == "mine"
    assert credentials.find_source(None, None).namespace == "of-the-pod"


def test_in_a_pod_commands_that_read_a_cluster_follow_kubeconfig(in_a_pod, tmp_path, monkeypatch):
    (tmp_path / "config").write_text("words")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with pytest.raises(StartupError, match="Cannot use the kubeconfig"):
        connection.read(None, None, lambda _: [], None, None)


async def test_a_context_is_not_ignored_for_the_service_account(in_a_pod):
    assert "the context 'staging'" in await refusal(None, context="staging")


@pytest.mark.parametrize("content", [b"", b"words", b"- 1", b"token: [s3cret", b"{}", b"\xff\x00"])
async def test_a_file_that_is_no_kubeconfig_is_refused(tmp_path, content):
    (tmp_path / "config").write_bytes(content)
    assert "Cannot use the kubeconfig" in await refusal(tmp_path / "config")


@pytest.mark.parametrize(
    ("user", "sent"),
    [
        ({"token": "inline", "tokenFile": "token"}, "from-file"),
        ({"token": "inline", "exec": {"apiVersion": "v1", "command": "absent"}}, "inline"),
        ({"token": "inline", "tokenFile": ""}, "inline"),
    ],
)
async def test_of_two_credentials_the_one_that_kubectl_takes_is_used(tmp_path, user, sent):
    (tmp_path / "token").write_text("from-file")
    source = credentials.Kubeconfig([write(tmp_path / "config", user=user)], None)
    assert (await source.load()).authorization == f"Bearer {sent}"


def plugin(*args, **more):
    return {"exec": {"apiVersion": "v1", "command": sys.executable, "args": list(args), **more}}


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"user": {"tokenFile": "absent"}}, "No such file"),
        ({"user": {"token": "s3cret\nmore"}}, "line break"),
        ({"user": plugin("-c", "exit('sign in first')")}, "sign in first"),
        ({"user": plugin(env=[{"value": "s3cret"}])}, "Expected key name"),
        ({"cluster": {"server": "127.0.0.1:1"}}, "not an https:// address"),
        ({"cluster": {"server": "https://127.0.0.1:port"}}, "is invalid"),
        ({"cluster": {"certificate-authority": "absent"}}, "does not exist"),
        ({"cluster": {"certificate-authority-data": "bm8="}}, "must be PEM"),
        ({"cluster": {"proxy-url": "socks5://127.0.0.1:1"}}, "socks5 proxy is not supported"),
    ],
)
async def test_bad_credentials_are_explained_without_quoting_them(tmp_path, parts, message):
    assert message in await refusal(write(tmp_path / "config", **parts))


async def test_a_plugin_beside_the_kubeconfig_is_told_of_the_cluster_and_can_prompt(
    tmp_path, capsys
):
    script = tmp_path / "sign-in"
    script.write_text(
        f"#!{sys.executable}\n"
        "import json, os, sys\n"
        "print('open the link', file=sys.stderr)\n"
        "server = json.loads(os.environ['KUBERNETES_EXEC_INFO'])['spec']['cluster']['server']\n"
        "print(json.dumps({'apiVersion': 'v1', 'status': {'token': server}}))\n"
    )
    script.chmod(0o700)
    path = write(tmp_path / "config", user=plugin(command="./sign-in", provideClusterInfo=True))
    loaded = await credentials.find_source(path, None).load()
    assert loaded.authorization == "Bearer https://127.0.0.1:1/"
    assert "open the link" in capsys.readouterr().err
