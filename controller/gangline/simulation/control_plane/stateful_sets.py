"""The pods and volume claims that the StatefulSet controller would make."""

from typing import Any

from gangline.documents import Document
from gangline.documents.fields import Fields
from gangline.simulation.control_plane.leader_worker_sets import with_rank
from gangline.simulation.control_plane.objects import POD, VOLUME_CLAIM, Identity
from gangline.simulation.control_plane.owners import (
    Offspring,
    Wait,
    claim_from,
    has_condition,
    is_terminating,
    marked,
)


def make_stateful_pods(stateful_set: Document, offspring: Offspring) -> None:
    if is_terminating(stateful_set):
        return
    _, namespace, set_name = Identity.of(stateful_set)
    spec = Fields(stateful_set).mapping("spec")
    in_order = spec.choice("podManagementPolicy", "OrderedReady", "Parallel") != "Parallel"
    start = spec.mapping("ordinals").count("start") or 0
    unready = None
    for ordinal in range(start, start + offspring.replicas(spec)):
        name = f"{set_name}-{ordinal}"
        if (pod := offspring.objects.get(POD, namespace, name)) is None:
            draft = Document(stateful_set.source, _pod(spec, namespace, name, ordinal))
            pod = offspring.make(stateful_set, name, with_rank(draft, ordinal))
            if unready:
                offspring.waits[Identity.of(pod)] = Wait([unready])
        if not Fields(pod).mapping("spec").text("nodeName"):
            _make_claims(stateful_set, name, offspring)
        if in_order and (is_terminating(pod) or not has_condition(pod, "Ready")):
            if is_terminating(pod) or not offspring.looks_ahead(stateful_set):
                return
            unready = pod


def _pod(spec: Fields, namespace: str, name: str, ordinal: int) -> dict[str, Any]:
    template = spec.mapping("template")
    pod_spec = template.required_mapping("spec")
    claimed = [_claim_name(claim) for claim in spec.mappings("volumeClaimTemplates")]
    volumes = [
        {"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{name}"}}
        for claim in claimed
    ]
    volumes += [
        own.values for own in pod_spec.mappings("volumes") if own.text("name") not in claimed
    ]
    labels = {
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": str(ordinal),
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": marked(template, labels, {}) | {"namespace": namespace, "name": name},
        "spec": pod_spec.values | ({"volumes": volumes} if volumes else {}),
    }


def _make_claims(stateful_set: Document, pod_name: str, offspring: Offspring) -> None:
    spec = Fields(stateful_set).mapping("spec")
    for template in spec.mappings("volumeClaimTemplates"):
        name = f"{_claim_name(template)}-{pod_name}"
        if offspring.objects.get(VOLUME_CLAIM, Identity.of(stateful_set).namespace, name) is None:
            labels = spec.mapping("selector").texts("matchLabels")
            body = claim_from(template, "v1", VOLUME_CLAIM, labels)
            # By default a claim outlives its set.
            offspring.make(stateful_set, name, body, owned=False)


def _claim_name(template: Fields) -> str:
    return template.mapping("metadata").required_text("name")
