"""A real etcd and kube-apiserver on loopback, without containers."""

import itertools
import os
import platform
import secrets
import shutil
import ssl
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import yaml

from gangline import install
from gangline.model.kinds import NAMESPACE
from gangline.testing import accounts, commands
from gangline.testing.api import Api
from gangline.testing.builders import Manifest
from gangline.testing.process import Process
from gangline.testing.tools import LOOPBACK, free_port, gangline_command
from gangline.testing.transport import ApiError, Transport
from gangline.testing.waiting import wait_for

_TMPFS = Path("/dev/shm")
# Containers often get a tmpfs of 64 MiB, which etcd's log alone would fill.
_TMPFS_MIN_FREE = 2 << 30
_START_TIMEOUT = 90
# Where the Lease is when no configuration names a namespace.
_SCHEDULER_NAMESPACE = "kube-system"
_CONFIG_HEADER = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}


class ControlPlane:
    """Runs inside `with`. On exit, every process it started ends and its folder is removed.

    `api` and `kubeconfig` may do anything, as two users so that an audit log tells them apart.
    `scheduler_kubeconfig` is the shipped ServiceAccount's, unless `with_rbac` is false. The user of
    `unprivileged_kubeconfig` has only what a test grants it by RBAC.
    """

    ADMIN_USER = "admin"
    UNPRIVILEGED_USER = "unprivileged"
    SCHEDULER_USER = accounts.user_name(_SCHEDULER_NAMESPACE, install.NAME)
    _OWN_USER = "test-bed"

    api: Api
    directory: Path
    kubeconfig: Path
    scheduler_kubeconfig: Path
    unprivileged_kubeconfig: Path

    def __init__(
        self,
        *,
        api_server_flags: Sequence[str] = (),
        feature_gates: Sequence[str] = (),
        with_rbac: bool = True,
    ) -> None:
        self._gates = [f"--feature-gates={gate}=true" for gate in feature_gates]
        self._with_rbac = with_rbac
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self._etcd_port = free_port()
        self._api_server_flags = api_server_flags
        users = (self.ADMIN_USER, self.UNPRIVILEGED_USER, self._OWN_USER)
        self._tokens = {user: secrets.token_hex() for user in users}
        self._serial = itertools.count()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def ca_file(self) -> Path:
        return self.directory / "certificates" / "apiserver.crt"

    def stop_api_server(self) -> None:
        """Kill it, as a crash would. The data stays in etcd."""
        self._api_server.kill()

    def start_api_server(self) -> None:
        """Start it on the same port, and wait until it is ready."""
        command = commands.api_server(
            self.port, self._etcd_port, self.ca_file.parent, self.directory / "tokens.csv"
        )
        self._api_server = self.spawn([*command, *self._gates, *self._api_server_flags])
        wait_for(
            self._ready,
            "kube-apiserver to be ready",
            timeout=_START_TIMEOUT,
            check=self._check_servers,
            explain=self._api_server.log_tail,
        )

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def install_crds(self) -> None:
        """Install what `gangline manifests --crds-only` prints."""
        self.api.install_crds(crd for crd in yaml.safe_load_all(install.crds()) if crd)

    def grant_scheduler(self, *rules: Manifest) -> None:
        """Add RBAC rules to the shipped ones, as for the kinds that a plugin watches."""
        accounts.grant(self.api, self.SCHEDULER_USER, rules)

    def start_gangline(
        self,
        *flags: str,
        config: Manifest | None = None,
        kubeconfig: Path | None = None,
        leader_elect: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """`gangline run`, with only the shipped RBAC by default. It does not wait for a sync.

        `config` has the file's keys, and needs no `apiVersion` or `kind`.
        """
        kubeconfig = kubeconfig or self.scheduler_kubeconfig
        command = [gangline_command(), "run", f"--kubeconfig={kubeconfig}"]
        command.append(f"--listen={LOOPBACK}:{free_port()}")
        if not leader_elect:
            command.append("--no-leader-elect")
        if config is not None:
            command.append(f"--config={self.write_yaml('gangline', _CONFIG_HEADER | config)}")
        return self.spawn([*command, *flags], env)

    def start_kube_scheduler(self, **config: Any) -> Process:
        """It takes the pods of `default-scheduler`. Keywords are fields of its configuration."""
        settings = commands.kube_scheduler_config(self.kubeconfig) | config
        command = commands.kube_scheduler(self.write_yaml("kube-scheduler", settings))
        return self.spawn([*command, *self._gates])

    def start_controller_manager(
        self, controllers: Sequence[str] = commands.CONTROLLERS
    ) -> Process:
        return self.spawn(commands.controller_manager(self.kubeconfig, controllers) + self._gates)

    def spawn(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        """Start a process that will not outlive the control plane."""
        log_path = self._new_path(Path(command[0]).name, ".log")
        # A proxy from the environment could not reach this machine's loopback.
        direct = {"NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK}
        process = Process(command, log_path, {**direct, **(env or {})})
        self._cleanup.callback(process.kill)
        return process

    def write_kubeconfig(self, token: str) -> Path:
        """A kubeconfig for any bearer token, such as a service account's."""
        return self.write_yaml("kubeconfig", commands.kubeconfig(self.url, self.ca_file, token))

    def write_yaml(self, stem: str, content: object) -> Path:
        path = self._new_path(stem, ".yaml")
        path.write_text(yaml.safe_dump(content), encoding="utf-8")
        return path

    def _start(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="gangline-", dir=_roomy_tmpfs())
        self.directory = Path(self._cleanup.enter_context(folder))
        self._write_credentials()
        command = commands.etcd(self.directory / "etcd", self._etcd_port, free_port())
        # etcd 3.4 refuses to start on Arm without this.
        on_arm = platform.machine() in ("aarch64", "arm64")
        self._etcd = self.spawn(command, {"ETCD_UNSUPPORTED_ARCH": "arm64"} if on_arm else None)
        self.start_api_server()
        if self._with_rbac:
            token = accounts.install_scheduler_account(self.api, _SCHEDULER_NAMESPACE)
            self.scheduler_kubeconfig = self.write_kubeconfig(token)

    def _write_credentials(self) -> None:
        groups = {self.ADMIN_USER: ",system:masters", self._OWN_USER: ",system:masters"}
        rows = [
            f"{token},{user},{user}{groups.get(user, '')}\n" for user, token in self._tokens.items()
        ]
        (self.directory / "tokens.csv").write_text("".join(rows))
        self.kubeconfig = self.write_kubeconfig(self._tokens[self.ADMIN_USER])
        self.unprivileged_kubeconfig = self.write_kubeconfig(self._tokens[self.UNPRIVILEGED_USER])

    def _ready(self) -> bool:
        # The key is written after the certificate, so the certificate is then complete.
        if not self.ca_file.with_suffix(".key").exists():
            return False
        if not hasattr(self, "api"):
            tls = ssl.create_default_context(cafile=self.ca_file)
            self.api = Api(Transport(self.url, tls, f"Bearer {self._tokens[self._OWN_USER]}"))
            self._cleanup.callback(self.api.transport.close)
        try:
            self.api.transport.request("GET", "/readyz")
            return self.api.find(NAMESPACE, "default") is not None
        except (ApiError, ConnectionError):
            return False

    def _check_servers(self) -> None:
        self._etcd.check_running()
        self._api_server.check_running()

    def _new_path(self, stem: str, suffix: str) -> Path:
        return self.directory / f"{stem}-{next(self._serial)}{suffix}"


def _roomy_tmpfs() -> Path | None:
    usable = os.access(_TMPFS, os.W_OK) and shutil.disk_usage(_TMPFS).free >= _TMPFS_MIN_FREE
    return _TMPFS if usable else None
