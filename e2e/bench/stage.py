"""A cluster that is created once, and of which every run gets its own copy."""

import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from e2e.bench.audit import AuditLog
from e2e.otlp import OtlpReceiver
from gangline.model.kinds import POD_GROUP
from gangline.testing import ControlPlane

# The share of a core below which an API server has finished filling its caches.
_IDLE_PERCENT = 15
_CREATED_FIRST = ("PriorityClass", "Namespace")


class Stage(ControlPlane):
    """A control plane that logs the schedulers' writes, on a copy of the `saved` data if given."""

    def __init__(self, folder, saved=None, gates=()):
        self.audit = AuditLog(folder)
        self._saved = saved
        flags = self.audit.api_server_flags
        super().__init__(api_server_flags=flags, feature_gates=gates, with_rbac=False)

    def save(self, destination):
        self._api_server.kill()
        self._etcd.stop()
        shutil.copytree(self.directory / "etcd", destination)

    def await_idle(self):
        # The server fills a custom resource's cache only once it is asked for one.
        self.api.find(POD_GROUP, "any")
        server, deadline = psutil.Process(self._api_server.pid), time.monotonic() + 60
        while server.cpu_percent(0.5) > _IDLE_PERCENT:
            if time.monotonic() > deadline:
                raise TimeoutError("kube-apiserver is busy before the run has begun")

    def span_sink(self):
        """The address of a collector that throws away what it is sent."""
        return self._cleanup.enter_context(OtlpReceiver(keep=False)).endpoint

    def _write_credentials(self):
        super()._write_credentials()
        if self._saved:
            shutil.copytree(self._saved, self.directory / "etcd")


@contextmanager
def saved_cluster(manifests, gates=()):
    """Yields a function that opens a stage with these objects on it."""
    with tempfile.TemporaryDirectory() as name:
        saved = Path(name) / "etcd"
        with Stage(Path(name), gates=gates) as stage:
            stage.install_crds()
            stage.api.create_all(each for each in manifests if each["kind"] in _CREATED_FIRST)
            stage.api.bulk_create(each for each in manifests if each["kind"] not in _CREATED_FIRST)
            stage.save(saved)

        @contextmanager
        def copy():
            with (
                tempfile.TemporaryDirectory() as folder,
                Stage(Path(folder), saved, gates) as stage,
            ):
                stage.await_idle()
                yield stage

        yield copy
