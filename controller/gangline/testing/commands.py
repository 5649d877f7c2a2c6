"""Command lines and configuration of the Kubernetes programs. All listen on loopback only."""

from collections.abc import Sequence
from pathlib import Path

from gangline.testing.builders import Manifest
from gangline.testing.tools import LOOPBACK, find_tool

CONTROLLERS = (
    "job-controller",
    "garbage-collector-controller",
    "resourceclaim-controller",
    "disruption-controller",
    "persistentvolume-binder-controller",
)

# High enough that the API server, and not the client's own limit, sets the pace.
_CLIENT_QPS = 5000


def etcd(data: Path, client_port: int, peer_port: int) -> list[str]:
    client, peer = f"http://{LOOPBACK}:{client_port}", f"http://{LOOPBACK}:{peer_port}"
    return [
        find_tool("etcd"),
        f"--data-dir={data}",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
        # A lone member still waits out one election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=200",
    ]


def api_server(port: int, etcd_port: int, certificates: Path, tokens: Path) -> list[str]:
    # The server writes this key before it reads the service account key, so one does for both.
    key = certificates / "apiserver.key"
    return [
        find_tool("kube-apiserver"),
        f"--etcd-servers=http://{LOOPBACK}:{etcd_port}",
        f"--bind-address={LOOPBACK}",
        f"--advertise-address={LOOPBACK}",
        f"--secure-port={port}",
        f"--cert-dir={certificates}",
        f"--token-auth-file={tokens}",
        "--authorization-mode=RBAC",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        # These rely on controllers to make service accounts and to untaint ready nodes.
        "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    ]


def controller_manager(kubeconfig: Path, controllers: Sequence[str]) -> list[str]:
    return [
        find_tool("kube-controller-manager"),
        f"--kubeconfig={kubeconfig}",
        f"--controllers={','.join(controllers)}",
        f"--kube-api-qps={_CLIENT_QPS}",
        f"--kube-api-burst={_CLIENT_QPS}",
        "--leader-elect=false",
        "--secure-port=0",
    ]


def kube_scheduler(config: Path) -> list[str]:
    return [find_tool("kube-scheduler"), f"--config={config}", "--secure-port=0"]


def kube_scheduler_config(kubeconfig: Path) -> Manifest:
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        "clientConnection": {
            "kubeconfig": str(kubeconfig),
            "qps": _CLIENT_QPS,
            "burst": _CLIENT_QPS,
        },
    }


def kubeconfig(server: str, ca_file: Path, token: str) -> Manifest:
    name = "test-bed"
    cluster = {"server": server, "certificate-authority": str(ca_file)}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }
