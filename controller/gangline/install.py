"""The manifests that install Gangline in a cluster."""

from pathlib import Path


def crds() -> str:
    """The CustomResourceDefinitions, as one YAML stream."""
    files = sorted((_config_folder() / "crds").glob("*.yaml"))
    return "---\n".join(file.read_text(encoding="utf-8") for file in files)


def _config_folder() -> Path:
    """The repository's `config` folder: the copy in the wheel, or else the checkout's own."""
    package = Path(__file__).resolve().parent
    packaged = package / "_config"
    return packaged if packaged.is_dir() else package.parents[1] / "config"
