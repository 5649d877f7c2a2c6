"""`gangline remove-finalizers`."""

from gangline.cli.options import KubeconfigOption
from gangline.text import counted


def remove_finalizers(kubeconfig: KubeconfigOption = None) -> None:
    """Take Gangline's finalizer off every PodGroup, after an uninstall.

    Stop the scheduler first, or it puts them back. Nothing else is changed.

    \b
    Example:
      gangline manifests --no-crds | kubectl delete -f -
      gangline remove-finalizers
    """
    import anyio

    from gangline.live.uninstall import remove_all

    print(f"Removed the finalizer from {counted(anyio.run(remove_all, kubeconfig), 'PodGroup')}.")
