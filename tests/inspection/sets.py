"""Sets whose gangs have two pods, each of which fills a node."""

from gangline.testing import pod
from tests.dialects.workloads import manifest

TEMPLATE = {"spec": pod("x", gpus=8)["spec"]}


def job_set(name, **spec):
    job = {"spec": {"parallelism": 2, "completions": 2, "template": TEMPLATE}}
    jobs = [{"name": "workers", "template": job}]
    return manifest("jobset.x-k8s.io/v1alpha2", "JobSet", name, replicatedJobs=jobs, **spec)


def leader_worker_set(name, replicas):
    replica = {"size": 2, "workerTemplate": TEMPLATE}
    spec = {"replicas": replicas, "leaderWorkerTemplate": replica}
    return manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", name, **spec)
