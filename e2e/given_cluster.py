"""A cluster that the suite did not start, and that may hold objects of others."""

import os
import ssl
from contextlib import suppress
from pathlib import Path

import anyio
import pytest

from gangline.kube.credentials import find_source
from gangline.model.kinds import NAMESPACE
from gangline.testing import Api, ApiError, ControlPlane, wait_for
from gangline.testing.transport import Transport

# Not KUBECONFIG, so that a run never reaches a real cluster by accident.
GIVEN_KUBECONFIG = os.environ.get("GANGLINE_E2E_KUBECONFIG")


class GivenCluster:
    """Has a `ControlPlane`'s `api`. A test that asks for any more of one is skipped."""

    def __init__(self, kubeconfig):
        self.api = _TidyApi(_transport(Path(kubeconfig)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.api.delete_what_it_made()
        finally:
            self.api.transport.close()

    def __getattr__(self, name):
        if hasattr(ControlPlane, name) or name in ControlPlane.__annotations__:
            pytest.skip(f"needs the test bed's {name}")
        raise AttributeError(name)


class _TidyApi(Api):
    def __init__(self, transport):
        super().__init__(transport)
        self._made = []

    def create(self, manifest, **query):
        created = super().create(manifest, **query)
        self._made.append((self.kind(created["apiVersion"], created["kind"]), created["metadata"]))
        return created

    def delete_what_it_made(self):
        """By uid and gracefully. The cluster's own controllers see to the rest."""
        for kind, made in reversed(self._made):
            with suppress(ApiError):
                self.delete(kind, *_place(made), grace=None, uid=made["uid"])
        wait_for(lambda: not self._left(), "the test's objects to go", explain=self._left)

    def _left(self):
        # A namespace takes seconds to go, and its name is not used again.
        return [
            f"{kind.name}/{made['name']}"
            for kind, made in self._made
            if kind != NAMESPACE
            and (found := self.find(kind, *_place(made)))
            and found["metadata"]["uid"] == made["uid"]
        ]


def _place(metadata):
    return metadata["name"], metadata.get("namespace", "")


def _transport(kubeconfig):
    credentials = anyio.run(find_source(kubeconfig, None).load)
    settings = credentials.configuration
    tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
    # Python 3.13's extra X.509 rules refuse many cluster CAs that kubectl accepts.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return Transport(settings.host, tls, credentials.authorization)
