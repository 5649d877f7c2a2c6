"""Stands in for a CSI provisioner and the volume controller, but only once a scheduler has chosen.

The real controller would bind, lose and release volumes by itself, and so change the question.
"""

from gangline.model.kinds import Kind

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
SELECTED_NODE = "volume.kubernetes.io/selected-node"


def finish_chosen_bindings(api):
    unbound = [claim for claim in api.list(CLAIM) if not claim["spec"].get("volumeName")]
    # The cases name claims without a uid, and a scheduler adds it.
    chosen = {
        volume["spec"].get("claimRef", {}).get("uid"): volume["metadata"]["name"]
        for volume in api.list(VOLUME)
    }
    for claim in unbound:
        metadata = claim["metadata"]
        if metadata["uid"] in chosen:
            _bind(api, claim, chosen[metadata["uid"]])
        elif SELECTED_NODE in metadata.get("annotations", {}):
            _bind(api, claim, _provision(api, claim))


def _provision(api, claim):
    metadata, spec = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    node = metadata["annotations"][SELECTED_NODE]
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    volume = {
        "capacity": spec["resources"]["requests"],
        "accessModes": spec["accessModes"],
        "storageClassName": spec["storageClassName"],
        "csi": {"driver": spec["storageClassName"], "volumeHandle": name},
        "claimRef": {field: metadata[field] for field in ("namespace", "name", "uid")},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    api.create(
        {"apiVersion": "v1", "kind": VOLUME.name, "metadata": {"name": name}, "spec": volume}
    )
    return name


def _bind(api, claim, volume):
    name, namespace = claim["metadata"]["name"], claim["metadata"]["namespace"]
    completed = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    api.patch(CLAIM, name, {"metadata": completed, "spec": {"volumeName": volume}}, namespace)
    api.patch(CLAIM, name, {"status": {"phase": "Bound"}}, namespace, subresource="status")
