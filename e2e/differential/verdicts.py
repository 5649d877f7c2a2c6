"""Puts cases to both schedulers at once, on a new control plane."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from e2e.device_driver import get_all_ready
from e2e.differential.case import PROBE
from e2e.differential.provisioner import finish_chosen_bindings
from gangline.model.kinds import POD
from gangline.testing import ControlPlane, wait_for

GANGLINE, KUBE_SCHEDULER = "gangline", "default-scheduler"

_IN_FLIGHT = 8
_TIMEOUT = 180


class Verdict(NamedTuple):
    placed: bool
    reason: str = ""
    message: str = ""


def ask(cases, inspect=lambda api: None, gates=()):
    """Each case's verdict, by its name. `inspect` sees the cluster once they are all in."""
    # Wiping thousands of objects takes longer than starting afresh.
    with ControlPlane(feature_gates=gates) as control_plane:
        api = control_plane.api
        control_plane.install_crds()
        # With everything there before the schedulers start, their first answers are final.
        with ThreadPoolExecutor(_IN_FLIGHT) as pool:
            list(pool.map(lambda case: create(api, case), cases))
        schedulers = [control_plane.start_gangline(), control_plane.start_kube_scheduler()]
        verdicts = {}

        def all_answered():
            for scheduler in schedulers:
                scheduler.check_running()
            for probe in api.list(POD, fields=f"metadata.name={PROBE}"):
                if verdict := verdict_on(probe):
                    verdicts[probe["metadata"]["namespace"]] = verdict
            finish_chosen_bindings(api)
            if gates:
                get_all_ready(api)
            return len(verdicts) == len(cases)

        def unanswered():
            names = [case.name for case in cases if case.name not in verdicts]
            return "\n".join([*names, *(scheduler.log_tail() for scheduler in schedulers)])

        wait_for(all_answered, "a verdict on every probe", timeout=_TIMEOUT, explain=unanswered)
        inspect(api)
        return verdicts


def create(api, case):
    uids = {}
    for step in case.steps:
        for owner in step.manifest["metadata"].get("ownerReferences", ()):
            owner.setdefault("uid", uids[owner["name"]])
        metadata = api.create(step.manifest)["metadata"]
        kind = api.kind(step.manifest["apiVersion"], step.manifest["kind"])
        name, namespace = metadata["name"], metadata.get("namespace", "")
        uids[name] = metadata["uid"]
        if step.labels:
            api.patch(kind, name, {"metadata": {"labels": step.labels}}, namespace)
        if step.status:
            api.patch(kind, name, {"status": step.status}, namespace, subresource="status")
        if step.deleted:
            api.delete(kind, name, namespace, grace=None)


def verdict_on(probe):
    if probe["spec"].get("nodeName"):
        return Verdict(placed=True)
    for condition in probe["status"].get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["reason"] != "Preparing":
            return Verdict(False, condition["reason"], condition["message"])
    return None
