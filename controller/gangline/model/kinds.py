"""Kinds of API object, and where the server keeps them."""

from typing import NamedTuple
from urllib.parse import quote


class Kind(NamedTuple):
    """One kind at one API version, such as `Kind("batch/v1", "Job", "jobs")`."""

    api_version: str
    name: str
    plural: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC messages use, such as `jobs.batch`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        path = f"{self.root}{scope}/{self.plural}"
        path += f"/{quote(name, safe='')}" if name else ""
        return f"{path}/{subresource}" if subresource else path


NODE = Kind("v1", "Node", "nodes", namespaced=False)
POD = Kind("v1", "Pod", "pods")
EVENT = Kind("v1", "Event", "events")
LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")
WORKLOAD = Kind("gangline.dev/v1", "Workload", "workloads")
POD_GROUP = Kind("gangline.dev/v1", "PodGroup", "podgroups")
COMPOSITE_POD_GROUP = Kind("gangline.dev/v1", "CompositePodGroup", "compositepodgroups")
QUEUE = Kind("gangline.dev/v1", "Queue", "queues", namespaced=False)
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
PRIORITY_CLASS = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)
JOB = Kind("batch/v1", "Job", "jobs")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
DEVICE_CLASS = Kind("resource.k8s.io/v1", "DeviceClass", "deviceclasses", namespaced=False)
RESOURCE_SLICE = Kind("resource.k8s.io/v1", "ResourceSlice", "resourceslices", namespaced=False)
RESOURCE_CLAIM = Kind("resource.k8s.io/v1", "ResourceClaim", "resourceclaims")
RESOURCE_CLAIM_TEMPLATE = Kind(
    "resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates"
)
RESOURCE_QUOTA = Kind("v1", "ResourceQuota", "resourcequotas")
JOB_SET = Kind("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets")
LEADER_WORKER_SET = Kind("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
