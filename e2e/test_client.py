import base64
import json
import subprocess
import sys
from contextlib import AsyncExitStack, suppress

import anyio
import pytest
import yaml

from gangline.errors import StartupError
from gangline.kube import credentials, transport
from gangline.kube.client import connect
from gangline.kube.discovery import Permission, missing_permissions, served, server_version
from gangline.kube.errors import ApiError, Unanswered
from gangline.model.kinds import NODE, POD, Kind
from gangline.testing import node, pod
from gangline.testing.tools import free_port

pytest_plugins = ["e2e.proxy"]

BINDING = {"metadata": {"name": "a"}, "target": {"name": "n"}}
BIND = POD.path("default", "a", "binding")


@pytest.fixture
async def client(proxy):
    async with connect(proxy.admin_kubeconfig) as client:
        yield client


@pytest.fixture
def token(control_plane):
    return yaml.safe_load(control_plane.kubeconfig.read_text())["users"][0]["user"]["token"]


@pytest.fixture
def kubeconfig(control_plane):
    def write(user=None, **cluster):
        content = yaml.safe_load(control_plane.kubeconfig.read_text())
        if user is not None:
            content["users"][0]["user"] = user
        if cluster:
            content["clusters"][0]["cluster"] = cluster
        return control_plane.write_yaml("kubeconfig", content)

    return write


@pytest.fixture
def quick_reloads(monkeypatch):
    monkeypatch.setattr(transport, "_MIN_RELOAD_SECONDS", 0)


def plugin_printing(file, **status):
    version = "client.authentication.k8s.io/v1"
    file.write_text(json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status}))
    script = f"print(open({str(file)!r}).read())"
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", script]}}


def certificate_pair(folder, name):
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}


async def test_a_bind_lands_and_its_repeat_is_a_conflict(api, client):
    api.create(pod("a"))
    await client.request("POST", BIND, BINDING, params={"dryRun": "All"})
    assert api.bindings() == {}
    await client.request("POST", BIND, BINDING)
    assert api.bindings() == {"a": "n"}
    with pytest.raises(ApiError) as raised:
        await client.request("POST", BIND, BINDING)
    assert (raised.value.status, raised.value.reason) == (409, "Conflict")
    assert "already assigned" in raised.value.message


async def test_a_patch_carries_its_content_type(api, client):
    api.create(node("n"))
    patch, merge = {"spec": {"unschedulable": True}}, "application/merge-patch+json"
    reply = await client.request("PATCH", NODE.path("", "n"), patch, content_type=merge)
    assert json.loads(reply)["spec"]["unschedulable"]


async def test_throttled_writes_are_retried_and_guarded_each_time(api, client, proxy):
    api.create(pod("a"))
    checks = []
    client.guard = lambda: checks.append(len(proxy.requests))
    proxy.refuse("binding", 429, retry_after=0, times=2)
    await client.request("POST", BIND, BINDING)
    await client.request("GET", "/version")
    assert checks == [0, 1, 2]


@pytest.mark.parametrize(
    ("status", "retry_after", "sends"), [(429, 0, 11), (429, 3600, 1), (429, None, 1), (503, 0, 1)]
)
async def test_retries_are_bounded(client, proxy, status, retry_after, sends):
    fault = proxy.refuse("version", status, retry_after=retry_after)
    with pytest.raises(ApiError, match=str(status)):
        await client.request("GET", "/version")
    assert fault.hits == sends


async def test_a_guard_that_raises_stops_the_write(client, proxy):
    client.guard = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        await client.request("POST", BIND, BINDING)
    assert proxy.requests == []


async def test_a_lost_reply_is_reported_and_the_write_not_resent(api, client, proxy):
    api.create(pod("a"))
    await client.request("GET", "/version")  # aiohttp resends only on a reused connection.
    proxy.drop_reply("DELETE", times=1)
    with pytest.raises(Unanswered):
        await client.request("DELETE", POD.path("default", "a"))
    assert len(proxy.seen("DELETE")) == 1
    assert api.find(POD, "a") is None


async def test_a_hung_request_times_out(client, proxy):
    proxy.delay("version", 60)
    with pytest.raises(Unanswered, match="timed out"):
        await client.request("GET", "/version", timeout=0.1)


async def test_a_token_file_is_read_again_after_a_401(kubeconfig, token, tmp_path, quick_reloads):
    file = tmp_path / "token"
    file.write_text("expired\n")
    async with connect(kubeconfig({"tokenFile": str(file)})) as client:
        file.write_text(f"{token}\n")
        with pytest.raises(ApiError, match="401"):
            await client.request("GET", "/api")
        await client.request("GET", "/api")


async def test_a_plugin_runs_again_after_a_401(kubeconfig, token, tmp_path, quick_reloads):
    file = tmp_path / "credential"
    user = plugin_printing(file, token="revoked", expirationTimestamp="2999-01-01T00:00:00Z")
    path = kubeconfig(user)
    before = path.read_bytes()
    async with connect(path) as client:
        plugin_printing(file, token=token)
        with pytest.raises(ApiError, match="401"):
            await client.request("GET", "/api")
        await client.request("GET", "/api")
    assert path.read_bytes() == before


async def test_an_expiring_token_is_replaced_or_else_kept(
    kubeconfig, token, tmp_path, quick_reloads
):
    file, past = tmp_path / "credential", "2000-01-01T00:00:00Z"
    path = kubeconfig(plugin_printing(file, token="old", expirationTimestamp=past))
    async with connect(path) as client:
        plugin_printing(file, token=token, expirationTimestamp=past)
        await client.request("GET", "/api")
        file.unlink()
        await client.request("GET", "/api")


async def test_a_new_client_certificate_gets_new_connections(kubeconfig, tmp_path, quick_reloads):
    file = tmp_path / "credential"
    path = kubeconfig(plugin_printing(file, **certificate_pair(tmp_path, "first")))
    async with connect(path) as client:
        first = client._transport._session
        client._transport._reload_in(0)
        plugin_printing(file, **certificate_pair(tmp_path, "second"))
        with suppress(ApiError):  # The server does not know this certificate's authority.
            await client.request("GET", "/api")
        assert client._transport._session is not first
    assert first.closed


async def test_a_rotated_authority_is_trusted_without_a_restart(
    control_plane, kubeconfig, tmp_path, quick_reloads
):
    file, right = tmp_path / "ca.crt", control_plane.ca_file.read_text()
    file.write_text(right)
    path = kubeconfig(server=control_plane.url, **{"certificate-authority": str(file)})
    async with connect(path) as client:
        file.write_text(certificate_pair(tmp_path, "another")["clientCertificateData"])
        client._transport._reload_in(0)
        with pytest.raises(Unanswered, match="certificate"):
            await client.request("GET", "/api")
        file.write_text(right)
        await client.request("GET", "/api")


async def test_open_watches_leave_room_for_requests(control_plane):
    async with connect(control_plane.kubeconfig) as client, AsyncExitStack() as watches:
        for _ in range(110):
            watch = client.stream(
                NODE.path(), {"watch": "true", "resourceVersion": "0"}, silence=60
            )
            await watches.enter_async_context(watch)
        assert (await server_version(client)).startswith("v1.")


async def test_a_pod_uses_its_service_account(control_plane, token, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(token)
    (tmp_path / "namespace").write_text("schedulers")
    (tmp_path / "ca.crt").write_bytes(control_plane.ca_file.read_bytes())
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(control_plane.port))
    async with connect(None) as client:
        assert (client.host, client.namespace) == (control_plane.url, "schedulers")
        assert (await server_version(client)).startswith("v1.")


async def test_first_contact_names_the_fix(control_plane, kubeconfig, proxy, tmp_path):
    stranger = certificate_pair(tmp_path, "stranger")["clientCertificateData"]
    other_ca = {"certificate-authority-data": base64.b64encode(stranger.encode()).decode()}
    proxy.refuse("version", 404)
    for path, message in [
        (kubeconfig(server=f"https://127.0.0.1:{free_port()}"), "Cannot reach .* is running"),
        (kubeconfig(server=control_plane.url, **other_ca), "not trusted .* certificate-authority"),
        (kubeconfig({"token": "wrong"}), "refused the credentials .*401"),
        (kubeconfig({}), "refused the credentials"),
        (proxy.admin_kubeconfig, "does not answer like a working API server"),
    ]:
        async with connect(path) as client:
            with pytest.raises(StartupError, match=message):
                await server_version(client)


@pytest.mark.parametrize("user", ["kubeconfig", "unprivileged_kubeconfig"])
async def test_served_does_not_depend_on_permission(control_plane, user):
    async with connect(getattr(control_plane, user)) as client:
        assert await served(client, POD)
        assert not await served(client, Kind("v1", "Unicorn", "unicorns"))
        assert not await served(client, Kind("example.com/v1", "Unicorn", "unicorns"))


async def test_a_kind_that_is_only_in_discovery_is_not_served(client, proxy):
    proxy.refuse("/pods", 404)
    assert not await served(client, POD)


async def test_missing_permissions_are_those_not_granted(api, control_plane):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "binder"}}
    rule = {"apiGroups": [""], "resources": ["pods/binding"], "verbs": ["create"]}
    role = {"kind": "Role", "name": "binder"}
    user = {"kind": "User", "name": control_plane.UNPRIVILEGED_USER}
    api.create({**rbac, "kind": "Role", "rules": [rule]})
    api.create({**rbac, "kind": "RoleBinding", "roleRef": role, "subjects": [user]})
    granted = Permission("create", POD, "binding", "default")
    lacking = [Permission("create", POD, "binding"), Permission("create", POD, namespace="default")]
    async with connect(control_plane.unprivileged_kubeconfig) as client:
        with anyio.fail_after(10):
            while await missing_permissions(client, [granted]):
                await anyio.sleep(0.02)
        missing = await missing_permissions(client, [granted, *lacking])
    assert list(map(str, missing)) == ["create pods/binding", "create pods in namespace default"]


async def test_a_failed_review_is_a_plain_error(client, proxy):
    proxy.refuse("selfsubjectaccessreviews")
    with pytest.raises(ApiError):
        await missing_permissions(client, [Permission("list", POD), Permission("list", NODE)])
