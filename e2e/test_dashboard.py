"""`gangline dashboard` on a real API server. e2e/browser looks at the page itself."""

import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.crds import minimal_crd
from e2e.dashboard import VOLCANO, Dashboard, gangs, hosts, volcano_gang
from e2e.proxy import FaultProxy
from gangline.model.kinds import POD
from gangline.testing import accounts, gang, node, pod, priority_class, queue, wait_for
from gangline.testing.tools import LOOPBACK, gangline_command


@pytest.fixture
def start(control_plane, supervise):
    def start(*flags, **options):
        dashboard = Dashboard(control_plane, *flags, **options)
        supervise(dashboard.process)
        return dashboard

    return start


def refusal(control_plane, *flags, kubeconfig=None):
    command = [gangline_command(), "dashboard", f"--listen={LOOPBACK}:0", *flags]
    command.append(f"--kubeconfig={kubeconfig or control_plane.kubeconfig}")
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Traceback" not in done.stderr
    return done.stderr


def test_it_follows_the_scheduler_and_only_reads(control_plane, api, start, scheduler):
    api.create_all([node("a"), node("b"), queue("default", gpus=8), priority_class("high", 10)])
    api.create_all(gang("sweep", 2, gpus=8))
    with FaultProxy(control_plane) as proxy:
        dashboard = start(kubeconfig=proxy.admin_kubeconfig)
        frame = dashboard.wait_for(lambda x: x["gpus"]["allocated"] == 16)
        assert frame["queues"][0]["quotas"][0]["written"]["borrowed"] == "8"
        lists = len(proxy.seen(r"/pods\?limit=500"))

        api.create_all(gang("urgent", 2, gpus=8, priorityClassName="high"))
        frame = dashboard.wait_for(lambda x: x["evictions"] and x["evictions"][0]["pods"] == 2)
        assert frame["evictions"][0]["gang"] == "sweep"
        assert frame["evictions"][0]["message"] == "Preempted by PodGroup urgent"
        # With no kubelet, the victims stay until they are deleted outright.
        api.delete(POD, "sweep-0")
        frame = dashboard.wait_for(lambda x: x["gpus"]["nominated"] == 8)
        assert gangs(frame)["urgent"]["nominated"] == ["a", "b"]
        api.delete(POD, "sweep-1")
        api.create_all(gang("late", 3, gpus=8))
        frame = dashboard.wait_for(
            lambda x: (
                gangs(x)["urgent"]["pods"] == {"running": 2}
                and gangs(x).get("late", {}).get("reason") == "Unschedulable"
            )
        )
        assert "urgent: 16 nvidia.com/gpu" in dashboard.explanation(gangs(frame)["late"])

        assert {each.split()[0] for each in proxy.requests} == {"GET"}
        assert len(proxy.seen(r"/pods\?limit=500")) == lists == 1

        outage = proxy.refuse(".")
        proxy.cut_connections()
        wait_for(lambda: "API server" in dashboard.update()["stale"])
        api.create(node("c"))
        assert "c" not in hosts(dashboard.update()["parts"]["frame"])
        outage.stop()
        dashboard.wait_for(lambda x: "c" in hosts(x))
        wait_for(lambda: not dashboard.update()["stale"])
        assert dashboard.process.stop() == 0


def test_it_serves_only_its_own_page(control_plane, api, start):
    api.create_all([node("private-node"), *gang("train", 2, gpus=8)])
    dashboard = start("--allow-host=gpus.example.com")
    frame = dashboard.wait_for(hosts)
    page = dashboard.get("/")
    assert "private-node" in page.text
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    for path in ("/", "/update", "/explanation?gang=x", "/other"):
        refused = dashboard.get(path, Host=f"evil.example:{dashboard.port}")
        assert (refused.status, "private-node" in refused.text) == (403, False)
    assert dashboard.get("/", Host="gpus.example.com").status == 200
    assert dashboard.get("/update", Sec_Fetch_Site="cross-site").status == 403
    assert dashboard.get("/", "POST").status == 405
    assert dashboard.get("/", Cookie="other=" + "x" * 20_000).status == 200
    assert dashboard.get("/?q=" + "x" * 9000).status == 400
    assert "no pod" in dashboard.get("/explanation?gang=%00/nothing").text

    path = f"/explanation?gang={gangs(frame)['train']['id']}"
    with ThreadPoolExecutor(40) as browsers:
        statuses = set(browsers.map(lambda _: dashboard.get(path).status, range(40)))
    assert {200} <= statuses <= {200, 503}

    assert "Choose another with --listen" in refusal(
        control_plane, f"--listen={LOOPBACK}:{dashboard.port}"
    )
    dashboard.process.send_signal(signal.SIGINT)
    assert dashboard.process.wait_for_exit() == 0
    assert dashboard.process.log == f"The dashboard is at {dashboard.url}\n"


def test_it_shows_what_it_may(control_plane, api, start):
    limited, user = control_plane.unprivileged_kubeconfig, control_plane.UNPRIVILEGED_USER
    assert "-n NAMESPACE" in refusal(control_plane, kubeconfig=limited)

    api.create_namespace("secret-team")
    api.create_all([node("a"), node("b"), pod("hog", node="a", gpus=8, namespace="secret-team")])
    api.create_all([pod("mine", node="b", gpus=2), *gang("train", 2, gpus=8)])
    verbs = ["list", "watch"]
    rule = {"apiGroups": ["", "gangline.dev"], "resources": ["pods", "podgroups"], "verbs": verbs}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "reader"}}
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "User", "name": user}],
    }
    api.create_all(
        [role | {"kind": "Role", "rules": [rule]}, role | binding | {"kind": "RoleBinding"}]
    )
    wait_for(lambda: accounts.may(api, user, "watch", "", "pods", "default"))
    tenant = start(kubeconfig=limited)
    frame = tenant.wait_for(gangs)
    assert (list(hosts(frame)), frame["gpus"], frame["evictions"]) == (["b"], None, None)
    assert "only the pods of namespace default" in frame["notes"][0]
    assert "has given no reason" in tenant.explanation(gangs(frame)["train"])
    assert "secret-team" not in tenant.get("/").text

    jobs = {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["list"]}
    accounts.grant(api, user, [rule | {"resources": ["pods", "nodes", "podgroups"]}, jobs])
    operator = start(kubeconfig=limited)
    frame = operator.wait_for(gangs)
    assert (frame["gpus"]["allocated"], frame["gpus"]["idle"]) == (10, 6)
    assert "jobs.batch" in frame["notes"][0]
    assert "secret-team" in operator.explanation(gangs(frame)["train"])
    assert not operator.update()["stale"]


def test_a_trial_beside_other_schedulers_needs_nothing_installed(bare_control_plane):
    api = bare_control_plane.api
    api.install_crds([minimal_crd(VOLCANO, ["v1beta1"], "PodGroup")])
    api.create_all(node(f"n{number}") for number in range(5))
    api.create_all([*volcano_gang("stuck", 9, ["n0", "n1"]), *volcano_gang("fits", 2)])
    broken = volcano_gang("broken", 1)
    broken[0]["spec"]["minMember"] = "many"
    api.create_all(broken)
    template = {
        "spec": pod("x", gpus=8, scheduler="default-scheduler", restartPolicy="Never")["spec"]
    }
    spec = {"completionMode": "Indexed", "parallelism": 8, "completions": 8, "template": template}
    job = api.create(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec}
    )
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "controller": True}
    for rank in range(8):
        member = pod(
            f"job-{rank}", gpus=8, scheduler="default-scheduler", node=None if rank else "n2"
        )
        member["metadata"]["ownerReferences"] = [owner | {"uid": job["metadata"]["uid"]}]
        api.create(member)

    names = ("--scheduler-name=volcano", "--scheduler-name=default-scheduler")
    dashboard = Dashboard(bare_control_plane, *names)
    found = gangs(dashboard.wait_for(gangs))
    assert {name: x["gpus"].get("short") for name, x in found.items()} == {
        "stuck": 16,
        "job": 8,
        "fits": None,
        "broken": None,
    }
    assert dashboard.wait_for(bool, "trial") == {
        found["fits"]["id"]: {"pods": 2, "nodes": {"n3": 1, "n4": 1}, "evictions": 0}
    }
    assert "it fits now, on n3, n4" in dashboard.explanation(found["fits"])
    assert "minMember" in dashboard.explanation(found["broken"])
    api.create(pod("taker", gpus=8, node="n3"))
    dashboard.wait_for(lambda trial: not trial, "trial")
    assert not dashboard.update()["stale"]


def test_an_unreachable_cluster_is_named(control_plane):
    # The port is ours, and nothing listens on it.
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        server = f"https://{LOOPBACK}:{closed.getsockname()[1]}"
        kubeconfig = control_plane.write_kubeconfig("any")
        kubeconfig.write_text(kubeconfig.read_text().replace(control_plane.url, server))
        assert f"Cannot reach the API server at {server}" in refusal(
            control_plane, kubeconfig=kubeconfig
        )
