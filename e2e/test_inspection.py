"""`status`, `explain` and `snapshot`, as a user runs them."""

import json
import random
import re

from e2e.observing import pod_condition
from gangline.model.kinds import POD, POD_GROUP
from gangline.testing import gang, node, pod, priority_class, wait_for
from gangline.testing.tools import gangline_command

HEADER = {"apiVersion": "gangline.dev/v1", "kind": "SchedulerConfiguration"}
RACK = {"schedulingConstraints": {"topology": [{"key": "example.com/rack"}]}}


def racked(count):
    return [node(f"n{i}", labels={"example.com/rack": f"r{i // 2}"}) for i in range(count)]


def reader_of(namespace, user):
    rule = {
        "apiGroups": ["", "batch", "gangline.dev"],
        "resources": ["*"],
        "verbs": ["get", "list"],
    }
    common = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "metadata": {"name": "reader", "namespace": namespace},
    }
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "User", "name": user}],
    }
    return [common | {"kind": "Role", "rules": [rule]}, common | {"kind": "RoleBinding", **binding}]


def test_a_waiting_job_is_explained_to_operators_and_to_its_owner(
    control_plane, api, scheduler, controller_manager, gangline
):
    api.create_namespace("secret-team")
    api.create_all([*racked(4), pod("hog", node="n0", gpus=8, namespace="secret-team")])
    api.create_all(reader_of("default", control_plane.UNPRIVILEGED_USER))
    template = {"spec": pod("x", gpus=8, restartPolicy="Never")["spec"]}
    spec = {"completionMode": "Indexed", "parallelism": 4, "completions": 4, "template": template}
    api.create(
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": spec}
    )
    why = "3 of 4 pods fit: 4 nodes lack nvidia.com/gpu"
    scheduler.wait_for(lambda: why in [each["message"] for each in api.events("train")])

    status = json.loads(gangline("status", "-A", "-o", "json"))
    [queued] = status["queue"]
    assert (queued["name"], queued["bound"], queued["needed"], queued["message"]) == (
        "train",
        0,
        4,
        why,
    )
    assert [(each["domain"], each["free"]) for each in status["free"]] == [("r0", 8), ("r1", 16)]
    assert "job/train" in gangline("status", command=("kubectl", "gangline"))
    # An unset shell variable stands for the context's namespace, as it does in kubectl.
    explained = gangline("explain", "job/train", "-n", "")
    assert "Pod secret-team/hog: 8 nvidia.com/gpu" in explained
    assert "add 1 node like" in explained

    for arguments in (["status"], ["explain", "job/train"]):
        shown = gangline(*arguments, kubeconfig=control_plane.unprivileged_kubeconfig)
        assert why in shown
        assert "secret-team" not in shown


def test_status_watches(control_plane, api):
    watching = control_plane.spawn(
        [gangline_command(), "status", "-w", f"--kubeconfig={control_plane.kubeconfig}"]
    )
    watching.wait_for_log("Nothing waits")
    api.create(pod("late"))
    watching.wait_for_log("pod/late")
    watching.kill()


def test_a_snapshot_simulates_to_the_live_decisions_and_holds_no_secrets(
    api, start_scheduler, kubelet, gangline, tmp_path
):
    rng = random.Random(7)
    api.create_all([priority_class("high", 100), *racked(8)])
    api.create_all(pod(f"old-{i}", node=f"n{i}", gpus=rng.choice([1, 4, 8])) for i in range(6))
    api.create_all(gang("urgent", 2, gpus=8, group_spec=RACK, priorityClassName="high"))
    api.create_all(gang("urgent-too", 2, gpus=8, group_spec=RACK, priorityClassName="high"))
    for number in range(8):
        spec = rng.choice([RACK, {}])
        api.create_all(
            gang(f"g{number}", rng.randint(1, 3), gpus=rng.choice([1, 2, 4]), group_spec=spec)
        )
    revealing = pod(
        "revealing", node="n5", volumes=[{"name": "v", "secret": {"secretName": "hunter2"}}]
    )
    revealing["metadata"] |= {"annotations": {"note": "hunter2"}, "labels": {"odd": "1e3"}}
    revealing["spec"]["containers"][0] |= {
        "env": [{"name": "A", "value": "hunter2"}],
        "args": ["hunter2"],
    }
    api.create(revealing)
    wait_for(
        lambda: all(x["status"].get("startTime") for x in api.list(POD) if "nodeName" in x["spec"]),
        "starts",
    )

    (tmp_path / "cluster.yaml").write_text(saved := gangline("snapshot"))
    predicted = json.loads(gangline("simulate", str(tmp_path / "cluster.yaml"), "-o", "json"))
    before = api.bindings()
    # On a slow machine too, nobody may overtake the search for victims.
    scheduler = start_scheduler(config=HEADER | {"search": {"patienceSeconds": 60}})

    assert "hunter2" not in saved
    assert predicted["evictions"] and predicted["pending"]
    expected = {
        name: at for name, at in before.items() if f"default/{name}" not in predicted["evictions"]
    }
    expected |= {key.removeprefix("default/"): at for key, at in predicted["bindings"].items()}
    scheduler.wait_for(lambda: api.bindings().keys() == expected.keys())
    assert api.bindings() == expected
    for key in predicted["pending"]:
        scheduler.wait_for(lambda key=key: pod_condition(api, key.removeprefix("default/")))


def test_explain_decides_with_the_configuration_of_the_running_scheduler(
    api, start_scheduler, gangline, tmp_path
):
    busy = pod("busy", node="n0", gpus=8, activeDeadlineSeconds=3600)
    api.create_all([*racked(2), busy, *gang("big", 2, gpus=8, scheduler="batch")])
    assert "configuration could not be read" in gangline("explain", "big")

    settings = {"schedulerNames": ["batch"], "holds": {"afterSeconds": 0}}
    settings["leaderElection"] = {"name": "gangline"}
    scheduler = start_scheduler(config=HEADER | settings, leader_elect=True)
    scheduler.wait_for(lambda: api.get(POD_GROUP, "big").get("status", {}).get("held"))
    late = gang("late", 2, gpus=1, scheduler="batch")
    (manifest := tmp_path / "late.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": late})
    )
    explained = gangline("explain", "late", "--try", str(manifest))
    assert "is held for PodGroup default/big" in explained
    assert "could not be read" not in explained
    assert len(api.list(POD)) == 3
    assert "Estimated start: in 6" in gangline("explain", "big")
    assert "in 60m" in gangline("status", "--start")

    deadline = int(re.search(r"set activeDeadlineSeconds to (\d+)", explained)[1])
    api.create_all(gang("late", 2, gpus=1, scheduler="batch", activeDeadlineSeconds=deadline))
    scheduler.wait_for(lambda: api.bindings().get("late-1") == "n1")
