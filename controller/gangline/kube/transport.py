"""An HTTP connection pool to the API server, whose credentials stay fresh."""

import os
import time
from collections.abc import Mapping

import aiohttp
import anyio
from kubernetes_asyncio.client.rest import RESTClientObject
from yarl import URL

from gangline.errors import StartupError
from gangline.kube.credentials import Credentials, Source
from gangline.kube.proxy import proxy_for
from gangline.telemetry.logs import get_logger

log = get_logger(__name__)

# However many requests are refused, a credential plugin runs no more often than this.
_MIN_RELOAD_SECONDS = 1.0
_RETRY_RELOAD_SECONDS = 10.0


class Transport:
    def __init__(self, source: Source, credentials: Credentials) -> None:
        configuration = credentials.configuration
        try:
            server = URL(configuration.host or "")
            proxy = configuration.proxy or proxy_for(server, os.environ)
            self._proxy = URL(proxy) if proxy else None
        except ValueError as error:
            raise StartupError(
                f"The address of the API server or its proxy is invalid: {error}. "
                "Check the kubeconfig and HTTPS_PROXY."
            ) from None
        if self._proxy and self._proxy.scheme not in ("http", "https"):
            raise StartupError(
                f"A {self._proxy.scheme} proxy is not supported. Give an HTTP proxy in "
                "proxy-url or HTTPS_PROXY, or add the API server to NO_PROXY."
            )
        self.host = str(server).rstrip("/")
        self._server_name = configuration.tls_server_name
        self._source = source
        self._credentials = credentials
        self._session = _open_session(credentials)
        self._retired_session: aiohttp.ClientSession | None = None
        self._reloading = anyio.Lock()
        self._refused = False
        self._reload_in(credentials.good_for)

    async def send(
        self,
        method: str,
        path: str,
        params: Mapping[str, str] | None,
        headers: dict[str, str],
        body: bytes | None,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        """Send once. The caller releases the response, whatever its status."""
        credentials = self._credentials
        if credentials.authorization:
            headers["Authorization"] = credentials.authorization
        try:
            response = await self._session.request(
                method,
                URL(self.host + path, encoded=True),
                params=params,
                headers=[*headers.items(), *credentials.impersonation],
                data=body,
                timeout=timeout,
                allow_redirects=False,
                proxy=self._proxy,
                server_hostname=self._server_name,
            )
        except aiohttp.ClientConnectorCertificateError:
            # The authority may have been rotated, and its file with it.
            self._reload_at = self._loaded_at + _MIN_RELOAD_SECONDS
            raise
        if response.status == 401 and credentials is self._credentials:
            self._refused = True
            self._reload_at = self._loaded_at + _MIN_RELOAD_SECONDS
        return response

    async def freshen(self) -> None:
        """Load the credentials again if they are old or were refused."""
        if time.monotonic() < self._reload_at:
            return
        if self._reloading.locked() and not self._refused:
            return  # The old ones still work, so only one request waits for the new.
        async with self._reloading:
            if time.monotonic() < self._reload_at:
                return
            good_for = _RETRY_RELOAD_SECONDS
            try:
                await self._adopt(await self._source.load())
                good_for = self._credentials.good_for
            except StartupError as error:
                log.warning("Could not refresh the credentials", error=error)
            finally:
                self._reload_in(good_for)

    async def close(self) -> None:
        await self._session.close()
        if self._retired_session:
            await self._retired_session.close()

    async def _adopt(self, credentials: Credentials) -> None:
        obsolete = None
        if credentials.certificates != self._credentials.certificates:
            # Requests that are under way may finish.
            session = _open_session(credentials)
            obsolete, self._retired_session = self._retired_session, self._session
            self._session = session
        self._credentials = credentials
        self._refused = False
        if obsolete:
            await obsolete.close()

    def _reload_in(self, seconds: float) -> None:
        self._loaded_at = time.monotonic()
        self._reload_at = self._loaded_at + max(seconds, _MIN_RELOAD_SECONDS)


def _open_session(credentials: Credentials) -> aiohttp.ClientSession:
    configuration = credentials.configuration
    # aiohttp would look up proxies and netrc in a thread, for every request.
    configuration.trust_env = False
    # Python 3.13's extra X.509 rules refuse many cluster CAs that kubectl accepts.
    configuration.disable_strict_ssl_verification = True
    # Callers bound their own requests. Under the default of 100, watches and a high
    # `binding.concurrency` would queue for connections while their time limits run.
    configuration.connection_pool_maxsize = 0
    try:
        session: aiohttp.ClientSession = RESTClientObject(configuration).pool_manager
    except OSError as error:
        raise StartupError(
            f"Cannot load the certificates for {configuration.host}: {error}. The certificate "
            "authority, client certificate and client key must be PEM, and the last two a pair."
        ) from None
    # aiohttp would resend a PUT or DELETE whose reply was lost, unguarded and unreported.
    session._retry_connection = False
    session.headers.update({"Accept": "application/json", "User-Agent": "gangline"})
    return session
