"""GPUs that a DRA driver publishes: the slices, other schedulers' claims, and their clean-up."""

from gangline.testing import GPU
from gangline.testing.devices import DRIVER, device_claim, device_class, device_slice, request
from tests.histories.history import NODE_GPUS, RIVAL
from tests.histories.manifests import gpus_of
from tests.histories.server import DEVICE_CLAIMS, DEVICE_CLASSES, PODS, SLICES

_STATUS = "extendedResourceClaimStatus"


class Dra:
    def __init__(self, server, every):
        self._server, self._every = server, every
        self._claims, self._pods = server.objects[DEVICE_CLAIMS], server.objects[PODS]
        if every:
            server.create(DEVICE_CLASSES, device_class(extendedResourceName=GPU))

    def serves(self, node):
        return self._every and int(node[1:]) % self._every == 0

    def publish(self, node):
        self._server.create(SLICES, device_slice(node, NODE_GPUS))

    def free_on(self, node):
        taken = {each for claim in self._claims.values() for each in devices_of(claim)}
        return [f"d{n}" for n in range(NODE_GPUS) if (node, f"d{n}") not in taken]

    def allocate(self, pod, node):
        """As kube-scheduler does before it binds."""
        name, uid, count = pod["metadata"]["name"], pod["metadata"]["uid"], gpus_of(pod)
        claim = device_claim(f"{name}-claim", request(count=count))
        owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid, "controller": True}
        claim["metadata"] |= {
            "ownerReferences": [owner],
            "annotations": {"resource.kubernetes.io/extended-resource-claim": "true"},
            "finalizers": ["resource.kubernetes.io/delete-protection"],
        }
        results = [
            {"request": "gpu", "driver": DRIVER, "pool": node, "device": each}
            for each in self.free_on(node)[:count]
        ]
        here = {"key": "metadata.name", "operator": "In", "values": [node]}
        allocation = {"devices": {"results": results}}
        allocation["nodeSelector"] = {"nodeSelectorTerms": [{"matchFields": [here]}]}
        reserved = [{"resource": "pods", "name": name, "uid": uid}]
        claim["status"] = {"allocation": allocation, "reservedFor": reserved}
        self._server.create(DEVICE_CLAIMS, claim)
        pod["status"][_STATUS] = {"resourceClaimName": claim["metadata"]["name"]}

    def collect(self):
        """kube-controller-manager frees the claims of pods that have ended, and deletes them."""
        for claim in list(self._claims.values()):
            pod = self._owner(claim)
            ended = pod is None or pod["status"]["phase"] == "Failed"
            if ended and claim["status"]:
                claim["status"] = {}
                self._server.save(DEVICE_CLAIMS, claim)
            if pod is None:
                self._server.save(DEVICE_CLAIMS, claim, gone=True)

    def fault_in_binding(self, name, node):
        """What the kubelet would find wrong, if anything."""
        pod = self._pods[name]
        mine, wanted = self._devices_of(pod), gpus_of(pod) if self.serves(node) else 0
        if len(mine) != wanted or any(pool != node for pool, _ in mine):
            return f"{name} is bound to {node} with the devices {sorted(mine)}"
        for key, other in self._pods.items():
            # Two schedulers can take one device at the same moment, and neither can prevent it.
            ours = other["spec"]["schedulerName"] != RIVAL and "nodeName" in other["spec"]
            if ours and mine & self._devices_of(other):
                return f"{name} is bound with a device of {key}"
        return ""

    def leaked(self):
        """The claims that hold devices which no bound pod has."""
        used = {_claim_of(pod) for pod in self._pods.values() if "nodeName" in pod["spec"]}
        return [
            name for name, claim in self._claims.items() if devices_of(claim) and name not in used
        ]

    def _devices_of(self, pod):
        claim = self._claims.get(_claim_of(pod))
        return devices_of(claim) if claim else set()

    def _owner(self, claim):
        return self._pods.get(claim["metadata"]["ownerReferences"][0]["name"])


def prepared_pod(call):
    """The name of the pod to which a write would give devices, if it is such a write."""
    body = call.body or {}
    status, metadata = body.get("status", {}), body.get("metadata", {})
    if call.resource == PODS:
        return call.name if status.get(_STATUS) else ""
    users = status.get("reservedFor") or metadata.get("ownerReferences")
    return users[0]["name"] if call.resource == DEVICE_CLAIMS and users else ""


def _claim_of(pod):
    return pod["status"].get(_STATUS, {}).get("resourceClaimName")


def devices_of(claim):
    results = claim["status"].get("allocation", {}).get("devices", {}).get("results", ())
    return {(each["pool"], each["device"]) for each in results}
