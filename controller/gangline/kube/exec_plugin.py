"""Runs a kubeconfig's credential plugin as kubectl does. The library's own runner falls short."""

import json
import os
import subprocess
import sys
from base64 import b64encode
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream
from kubernetes_asyncio.config import ConfigException
from kubernetes_asyncio.config.dateutil import parse_rfc3339
from kubernetes_asyncio.config.exec_provider import ExecProvider
from kubernetes_asyncio.config.kube_config import FileOrData, KubeConfigLoader

from gangline.kube.tasks import plain_task_group

_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
)
_EXTENSION = "client.authentication.k8s.io/exec"


class Loader(KubeConfigLoader):
    cert_file: str | None
    key_file: str | None

    async def load_and_set(self, client_configuration: Any) -> None:
        """The library has another order of precedence than kubectl, and takes "" for a value."""
        user = self._user.value if self._user else {}
        for entry in (user, self._cluster.value if self._cluster else {}):
            for key in [key for key, value in entry.items() if value == ""]:
                del entry[key]
        if "tokenFile" in user:
            user.pop("token", None)
        if "tokenFile" in user or "token" in user:
            user.pop("exec", None)
        await super().load_and_set(client_configuration)

    async def load_from_exec_plugin(self) -> bool:
        assert self._user
        status = await self._run(self._user["exec"])
        if not (status.get("token") or status.get("clientCertificateData")):
            raise ConfigException("exec: the plugin gave neither a token nor a certificate")
        if token := status.get("token"):
            self.token = f"Bearer {token}"
        if status.get("clientCertificateData"):
            self.cert_file, self.key_file = (
                FileOrData(status, None, key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        if expiry := status.get("expirationTimestamp"):
            self.exec_plugin_expiry = parse_rfc3339(expiry)
        return True

    async def _run(self, config: Any) -> dict[str, Any]:
        assert self._user
        plugin, settings = ExecProvider(config), config.value
        command, *arguments = plugin.args
        if os.sep in command:
            command = str(Path(self._get_base_path(self._user.path), command))
        mode = settings.get("interactiveMode", "IfAvailable")
        interactive = mode != "Never" and bool(sys.stdin and sys.stdin.isatty())
        if mode == "Always" and not interactive:
            raise ConfigException("exec: the plugin needs a terminal, and standard input is none")
        spec: dict[str, Any] = {"interactive": interactive}
        if settings.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        asked = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        environment = plugin.env | {"KUBERNETES_EXEC_INFO": json.dumps(asked)}
        try:
            reply = json.loads(await _output([command, *arguments], environment, interactive))
        except FileNotFoundError:
            hint = settings.get("installHint", "")
            raise ConfigException(f"exec: there is no program {command}. {hint}") from None
        except ValueError:
            raise ConfigException("exec: the plugin's output is not JSON") from None
        if reply["apiVersion"] != plugin.api_version:
            raise ConfigException(f"exec: the plugin did not answer in {plugin.api_version}")
        return dict(reply["status"])

    def _cluster_info(self) -> dict[str, Any]:
        assert self._cluster
        cluster = self._cluster.value
        info = {key: cluster[key] for key in _CLUSTER_FIELDS if key in cluster}
        if file := cluster.get("certificate-authority"):
            authority = Path(self._get_base_path(self._cluster.path), file).read_bytes()
            info.setdefault("certificate-authority-data", b64encode(authority).decode())
        for each in cluster.get("extensions") or ():
            if each["name"] == _EXTENSION:
                info["config"] = each["extension"]
        return info


async def _output(command: list[str], environment: dict[str, str], interactive: bool) -> bytes:
    """Its prompts reach the user at once, and are kept for the message if it fails."""
    said = bytearray()

    async def relay(stream: ByteReceiveStream) -> None:
        async for chunk in stream:
            said.extend(chunk)
            print(chunk.decode(errors="replace"), end="", file=sys.stderr, flush=True)

    stdin = None if interactive else subprocess.DEVNULL
    async with await anyio.open_process(command, stdin=stdin, env=environment) as process:
        assert process.stdout and process.stderr
        async with plain_task_group() as tasks:
            tasks.start_soon(relay, process.stderr)
            output = b"".join([chunk async for chunk in process.stdout])
    if process.returncode:
        cause = said[-500:].decode(errors="replace")
        raise ConfigException(f"exec: the plugin returned {process.returncode}. {cause}")
    return output
