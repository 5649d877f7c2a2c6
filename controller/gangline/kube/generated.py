"""Keeps kubernetes_asyncio from importing its thousand generated classes, which we never use.

Its packages import them all, and that would be a third of our start-up. Here each package is put
in place without running it. It runs when someone, such as a plugin, asks for a name that it lacks.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType

_ROOT = "kubernetes_asyncio"
# The kubeconfig loaders take these from the package, and not from their own modules.
_CLIENT_NAMES = {"Configuration": "configuration", "ApiClient": "api_client"}


def defer_generated_code() -> None:
    if _ROOT not in sys.modules:
        _defer(_ROOT)
        client = _defer(f"{_ROOT}.client")
        _defer(f"{_ROOT}.client.models")
        for name, module in _CLIENT_NAMES.items():
            setattr(client, name, getattr(import_module(f"{_ROOT}.client.{module}"), name))


def _defer(name: str) -> ModuleType:
    spec = find_spec(name)
    assert spec and spec.loader
    loader = spec.loader
    package = sys.modules[name] = module_from_spec(spec)

    def run_and_get(attribute: str) -> object:
        # The import system asks for a submodule in this way before it looks for the file.
        if find_spec(f"{name}.{attribute}"):
            return import_module(f"{name}.{attribute}")
        del vars(package)["__getattr__"]
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run_and_get
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)
    return package
