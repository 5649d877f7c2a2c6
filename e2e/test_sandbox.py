"""The sandbox's teams borrow and reclaim, and leave room for the samples."""

import yaml

from e2e.demo import teams
from e2e.demo.cluster import sandbox_cluster
from e2e.demo.traffic import job
from gangline.model.kinds import POD, QUEUE


def sample(name):
    return list(yaml.safe_load_all((teams.SAMPLES / name).read_text()))


def test_samples_start_while_the_teams_borrow_every_gpu(server_binaries):
    with sandbox_cluster() as (control_plane, kubelet, scheduler, _):
        api, kubelet.stop_delay = control_plane.api, 0

        def quotas():
            return [x for each in api.list(QUEUE) for x in each.get("status", {}).get("quotas", ())]

        scheduler.wait_for(lambda: len(api.list(POD, fields="spec.nodeName!=")) > 25, "traffic", 60)
        scheduler.wait_for(lambda: any(x.get("borrowed") for x in quotas()), "a team to borrow")

        api.create_all(sample("replicas-in-a-block.yaml"))
        scheduler.wait_for(lambda: len(api.bindings()) == 16, "a whole block to be reclaimed", 60)
        api.create_all([*teams.device_sample(api), *sample("devices/work.yaml")])
        scheduler.wait_for(lambda: len(api.bindings()) == 16 + 3, "the devices sample to start")

        api.create(job("default", "brief", 1, 1, 0))
        scheduler.wait_for(
            lambda: api.list(POD, "default", fields="status.phase=Succeeded"), "a pod to end"
        )
