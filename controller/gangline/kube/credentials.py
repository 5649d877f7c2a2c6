"""Finds the API server and the credentials for it: a pod's service account, or a kubeconfig."""

import logging
import math
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

import anyio
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException
from kubernetes_asyncio.config.incluster_config import InClusterConfigLoader
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from gangline.errors import StartupError
from gangline.kube.exec_plugin import Loader
from gangline.text import printable, suggestion

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

# The kubelet replaces a token at least two minutes before it expires.
_REREAD_SECONDS = 60.0
# Long enough for a plugin that sends its user to a browser.
_PLUGIN_SECONDS = 120.0

# These loaders log the errors that they raise, and may quote a token when they do.
logging.getLogger("kubernetes_asyncio.config").setLevel(logging.CRITICAL)


class Credentials(NamedTuple):
    configuration: Configuration
    authorization: str | None
    certificates: tuple[bytes, ...]
    """Our own and the authority's. A connection keeps those that it began with."""
    good_for: float
    """Seconds until these should be loaded again."""
    impersonation: tuple[tuple[str, str], ...] = ()
    """The headers that make us act as another user."""


class Source(Protocol):
    """Where credentials come from. Failures are `StartupError`s that name the fix."""

    @property
    def namespace(self) -> str | None: ...

    async def load(self) -> Credentials: ...


def find_source(
    kubeconfig: Path | None, context: str | None, *, in_cluster_first: bool = True
) -> Source:
    if kubeconfig is not None:
        if not kubeconfig.expanduser().exists():
            raise StartupError(f"The kubeconfig {kubeconfig} does not exist. Check the path.")
        return Kubeconfig([kubeconfig.expanduser()], context)

    in_pod = bool(os.environ.get("KUBERNETES_SERVICE_HOST"))
    has_account = in_pod and (SERVICE_ACCOUNT / "token").exists()
    if has_account and in_cluster_first and context is None:
        return ServiceAccount(SERVICE_ACCOUNT)
    listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
    candidates = [Path(name).expanduser() for name in listed.split(os.pathsep) if name]
    if found := [path for path in candidates if path.is_file() and path.stat().st_size]:
        return Kubeconfig(found, context)
    if context is not None:
        raise StartupError(
            f"Found no kubeconfig at {listed} to look up the context {context!r} in. "
            "Pass --kubeconfig FILE, or leave out --context."
        )
    if has_account:
        return ServiceAccount(SERVICE_ACCOUNT)
    fix = "Pass --kubeconfig FILE, or set KUBECONFIG."
    if in_pod:
        fix = "Set automountServiceAccountToken: true on this pod, or pass --kubeconfig FILE."
    raise StartupError(f"Found no service account token, and no kubeconfig at {listed}. {fix}")


class ServiceAccount:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        file = folder / "namespace"
        self.namespace = (file.read_text().strip() or None) if file.is_file() else None

    async def load(self) -> Credentials:
        configuration = Configuration()
        token, authority = str(self._folder / "token"), str(self._folder / "ca.crt")
        try:
            loader = InClusterConfigLoader(token, authority, try_refresh_token=False)
            loader.load_and_set(configuration)
            return _credentials(configuration, _REREAD_SECONDS)
        except (ConfigException, OSError, ValueError) as error:
            raise StartupError(
                f"Cannot use the service account in {self._folder}: {_summary(error)}. "
                "Check the pod's token volume, or pass --kubeconfig FILE."
            ) from None


class Kubeconfig:
    """Read once and never written, so `kubectl config use-context` cannot move a running client."""

    def __init__(self, paths: list[Path], context: str | None) -> None:
        self._name = os.pathsep.join(map(str, paths))
        self._files = KubeConfigMerger("")
        try:
            for path in paths:
                self._files.load_config(str(path))
            # In kubectl the first file to name a context wins; in the merger, the last.
            named = (file.get("current-context") for file in self._files.config_files.values())
            self._context = context or next(filter(None, named), None)
            if self._context is None:
                raise ConfigException("it sets no current-context")
            self._check_context(self._context)
            chosen = self._loader().current_context or {}
            self.namespace: str | None = chosen["context"].get("namespace") or None
        except StartupError:
            raise
        except Exception as error:  # The loaders validate nothing, so a bad file raises anything.
            raise self._unusable(_summary(error)) from None

    async def load(self) -> Credentials:
        configuration = Configuration(host="")
        loader = self._loader()  # A used one would keep a token that the server has refused.
        try:
            with anyio.fail_after(_PLUGIN_SECONDS):
                await loader.load_and_set(configuration)
            credentials = _credentials(configuration, _good_for(loader))
            user = loader._user.value if loader._user else {}
            return credentials._replace(impersonation=tuple(_impersonation(user)))
        except TimeoutError:
            raise self._unusable("its credential plugin did not finish") from None
        except Exception as error:
            raise self._unusable(_summary(error)) from None

    def _check_context(self, name: str) -> None:
        merged = self._files.config
        contexts = merged.safe_get("contexts") if merged else None
        known = [str(each["name"]) for each in contexts or ()]
        if name not in known:
            hint = suggestion(name, known) if known else "It defines none."
            raise StartupError(
                f"The kubeconfig {self._name} has no context {name!r}. {printable(hint)}"
            )

    def _loader(self) -> KubeConfigLoader:
        return Loader(self._files.config, self._context, config_base_path=None)

    def _unusable(self, cause: str) -> StartupError:
        return StartupError(
            f"Cannot use the kubeconfig {self._name}: {cause}. "
            "Repair it until `kubectl version` works with it, or pass another with --kubeconfig."
        )


def _credentials(configuration: Configuration, good_for: float) -> Credentials:
    if not re.match(r"https?://.", configuration.host or ""):
        raise ValueError(f"the server {configuration.host!r} is not an https:// address")
    # A token file often ends in a newline, which a header cannot hold.
    authorization = configuration.api_key.get("BearerToken", "").strip()
    if not authorization.isprintable():
        raise ValueError("the token holds a line break or a control character")
    files = filter(None, (configuration.cert_file, configuration.ssl_ca_cert))
    certificates = tuple(Path(each).read_bytes() for each in files)
    return Credentials(configuration, authorization or None, certificates, good_for)


def _impersonation(user: dict[str, Any]) -> Iterator[tuple[str, str]]:
    headers = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
    headers += [("Group", each) for each in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Extra-{quote(key, safe='')}", each) for each in values]
    if any(value for _, value in headers) and not user.get("as"):
        raise ValueError("as-uid, as-groups and as-user-extra need `as`")
    for name, value in headers:
        if not str(value).isprintable():
            raise ValueError("a name to act as holds a line break or a control character")
        if value:
            yield f"Impersonate-{name}", str(value)


def _good_for(loader: KubeConfigLoader) -> float:
    if expiry := getattr(loader, "exec_plugin_expiry", None):
        return 0.8 * float(expiry.timestamp() - time.time())
    # As in client-go, a plugin that gives no expiry runs again only after a 401.
    return math.inf if loader._user and "exec" in loader._user else _REREAD_SECONDS


def _summary(error: Exception) -> str:
    if isinstance(error, TypeError | AttributeError | KeyError | AssertionError):
        return "it does not have the structure of a kubeconfig"
    # The merger names an entry by printing all of it, secrets included.
    text = re.sub(r"/\{.*\}", "", str(error)).removeprefix("Invalid kube-config file. ")
    return " ".join(text.split()).rstrip(".")
