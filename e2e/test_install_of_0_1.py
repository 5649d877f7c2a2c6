"""Today's scheduler keeps 0.1's features where only 0.1's CRDs and permissions are installed."""

import re

from e2e.upgrading import FIRST_RBAC, check_features, install
from gangline.install import crds
from gangline.testing import Kubelet


def test_the_old_features_need_nothing_new(bare_control_plane):
    cluster = bare_control_plane
    cluster.start_controller_manager()
    # The other three CRDs have not changed since.
    first = [x for x in re.split("^---$", crds(), flags=re.M) if "queues.gangline.dev" not in x]
    kubeconfig = install(cluster, "---\n".join([*first, FIRST_RBAC.read_text()]))
    scheduler = cluster.start_gangline(kubeconfig=kubeconfig, leader_elect=True)
    with Kubelet(cluster.api):
        check_features(cluster.api, scheduler, "old")
    assert "Evicting will delete pods" in scheduler.log
    assert "Traceback" not in scheduler.log
