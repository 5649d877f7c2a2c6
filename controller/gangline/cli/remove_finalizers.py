"""`gangline remove-finalizers`."""

from gangline.cli.options import KubeconfigOption
from gangline.text import counted


def remove_finalizers(kubeconfig: KubeconfigOption = None) -> None:
    """Take Gangline's finalizer off every PodGroup, after an uninstall.

    It also resumes the Jobs and JobSets that Gangline has suspended. Stop the scheduler first.

    \b
    Example:
      gangline manifests --no-crds | kubectl delete -f -
      gangline remove-finalizers
    """
    import anyio

    from gangline.live.uninstall import undo_all

    undone = anyio.run(undo_all, kubeconfig)
    print(f"Removed the finalizer from {counted(undone.finalizers, 'PodGroup')}.")
    if undone.suspensions:
        print(f"Ended the suspension of {counted(undone.suspensions, 'workload')}.")
