"""The manifests that install Gangline in a cluster."""

import json
import re
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from string import Template
from textwrap import indent
from typing import Any

import yaml

from gangline.config import NamespaceName, convert_strictly, load_config
from gangline.documents import read_documents
from gangline.errors import InputError
from gangline.text import printable

NAME = "gangline"
OWN_NAMESPACE = "gangline-system"

_CONFIG_INDENT = " " * 4


def crds() -> str:
    """The CustomResourceDefinitions, as one YAML stream."""
    files = sorted((_config_folder() / "crds").glob("*.yaml"))
    return "---\n".join(file.read_text(encoding="utf-8") for file in files)


def rbac(namespace: str) -> str:
    """The scheduler's ServiceAccount with what it may do, and the roles for tenants."""
    account = _filled("account.yaml", namespace=json.dumps(namespace))
    return "---\n".join([_filled("cluster-roles.yaml"), account])


def installation(namespace: str | None, image: str | None, config: Path | None) -> str:
    """Everything but the CRDs."""
    namespace = OWN_NAMESPACE if namespace is None else namespace
    convert_strictly(namespace, NamespaceName, f"--namespace {namespace!r}")
    image = f"{NAME}:{version(NAME)}" if image is None else image
    if not re.fullmatch(r"\w[\w./:@\[\]-]*", image, re.ASCII):
        raise InputError(f"--image: {image!r} is not an image, such as example.com/gangline:1.0")
    settings = yaml.safe_dump(_settings(namespace, config), sort_keys=False)
    scheduler = _filled(
        "scheduler.yaml",
        namespace=json.dumps(namespace),
        image=json.dumps(image),
        config=indent(settings, _CONFIG_INDENT).strip(),
        checksum=json.dumps(sha256(settings.encode()).hexdigest()),
    )
    parts = [
        rbac(namespace),
        _filled("flow-schema.yaml", namespace=json.dumps(namespace)),
        _filled("critical-pods.yaml", namespace=json.dumps(namespace)),
        scheduler,
    ]
    # Any other namespace may hold more than Gangline, and is not ours to relabel or delete.
    if namespace == OWN_NAMESPACE:
        parts.insert(0, _filled("namespace.yaml", namespace=namespace))
    return "---\n".join(parts)


def _settings(namespace: str, config: Path | None) -> dict[str, Any]:
    lease = {"namespace": namespace, "name": NAME}
    given: dict[str, Any] = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}
    if config is not None:
        load_config(config)
        given = dict(read_documents([str(config)])[0].body)
    election = given.get("leaderElection") or {}
    for key, value in lease.items():
        if election.get(key) not in (None, value):
            raise InputError(
                f"{printable(str(config))}: leaderElection.{key}: this install may use only "
                f"the Lease {namespace}/{NAME}. Remove the key."
            )
    return given | {"leaderElection": election | lease}


def _filled(file: str, **values: str) -> str:
    text = (_config_folder() / "install" / file).read_text(encoding="utf-8")
    return Template(text).substitute(values)


def _config_folder() -> Path:
    """The repository's `config` folder: the copy in the wheel, or else the checkout's own."""
    package = Path(__file__).resolve().parent
    packaged = package / "_config"
    return packaged if packaged.is_dir() else package.parents[1] / "config"
