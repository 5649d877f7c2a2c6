"""How soon a standby binds its first pod, once it has the Lease."""

import time
from datetime import datetime

from e2e.bench.audit import BINDS
from e2e.bench.clusters import gang, node_name, racked_nodes, scaled
from e2e.bench.contenders import GANGLINE, SCHEDULER_NAME
from e2e.bench.rounds import on_clusters
from e2e.bench.run import MEMORY, peak_mib
from gangline.model.kinds import LEASE

FIRST_BIND = "from the Lease to the first bind, s"
SMALL, LARGE = "10,000 pods", "50,000 pods"
GANG_SIZE = 8


def takeover(arguments):
    """A standby takes over: 2,000 nodes with 10,000 running pods, and 5,000 with 50,000"""
    sizes = {SMALL: (2000, 10_000), LARGE: (5000, 50_000)}
    entrants = {
        name: (_cluster(*(scaled(each, arguments.scale) for each in size)), GANGLINE)
        for name, size in sizes.items()
    }
    return on_clusters(entrants, _play, arguments.repeats)


def _cluster(nodes, pods):
    manifests = list(racked_nodes(nodes))
    for number in range(pods // GANG_SIZE):
        manifests += gang(f"running-{number:04}", GANG_SIZE, node=node_name(number % nodes))
    return manifests


def _play(stage, _, progress):
    """The last leader is a Lease that is held for an hour, and then given up as on SIGTERM."""
    spec = {"holderIdentity": "last-leader", "leaseDurationSeconds": 3600}
    metadata = {"name": SCHEDULER_NAME, "namespace": "kube-system"}
    stage.api.create(
        {"apiVersion": LEASE.api_version, "kind": LEASE.name, "metadata": metadata, "spec": spec}
    )
    flag = f"--scheduler-name={SCHEDULER_NAME}"
    standby = stage.start_gangline(flag, kubeconfig=stage.kubeconfig, leader_elect=True)
    progress("the standby lists the cluster")
    standby.wait_for_log("Standing by", timeout=300)
    stage.await_idle()
    stage.api.create_all(gang("waiting", GANG_SIZE, gpus=1))
    stage.api.patch(LEASE, SCHEDULER_NAME, {"spec": {"holderIdentity": ""}}, "kube-system")
    progress("the standby takes over")
    while not stage.audit.times[BINDS]:
        time.sleep(0.25)
        standby.check_running()
        stage.audit.read()
    acquired = stage.api.get(LEASE, SCHEDULER_NAME, "kube-system")["spec"]["acquireTime"]
    seconds = min(stage.audit.times[BINDS]) - datetime.fromisoformat(acquired).timestamp()
    return {FIRST_BIND: seconds, MEMORY: peak_mib(standby.pid)}
