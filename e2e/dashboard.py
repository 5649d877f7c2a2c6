"""Runs `gangline dashboard`, and asks it what a browser would."""

import json
import re
from http.client import HTTPConnection
from urllib.parse import urlencode

from gangline.testing import pod
from gangline.testing.tools import LOOPBACK, gangline_command

VOLCANO = "scheduling.volcano.sh"


class Dashboard:
    def __init__(self, control_plane, *flags, kubeconfig=None, port=0):
        command = [gangline_command(), "dashboard", f"--listen={LOOPBACK}:{port}", *flags]
        command.append(f"--kubeconfig={kubeconfig or control_plane.kubeconfig}")
        self.process = control_plane.spawn(command)
        found = self.process.wait_for(lambda: re.search(r"http://\S+:(\d+)/", self.process.log))
        self.url, self.port = found[0], int(found[1])

    def get(self, path, method="GET", **headers):
        connection = HTTPConnection(LOOPBACK, self.port, timeout=60)
        try:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, headers=named)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def update(self):
        return json.loads(self.get("/update").text)

    def wait_for(self, condition, part="frame"):
        """Returns that part of the page, once it passes."""

        def passes():
            found = self.update()["parts"].get(part)
            assert found is not None and condition(found), found
            return [found]

        return self.process.wait_for(passes)[0]

    def explanation(self, gang):
        answer = json.loads(self.get(f"/explanation?{urlencode({'gang': gang['id']})}").text)
        assert not answer["problem"]
        return "\n".join(text for title, lines in answer["sections"] for text in (title, *lines))


def gangs(frame):
    return {gang["name"]: gang for gang in frame["gangs"]}


def hosts(frame):
    return {host["name"]: host for rack in frame["racks"] for host in rack["nodes"]}


def volcano_gang(name, size, nodes=(), gpus=8):
    """Its first pods are on `nodes`."""
    group = {"apiVersion": f"{VOLCANO}/v1beta1", "kind": "PodGroup", "metadata": {"name": name}}
    manifests = [group | {"spec": {"minMember": size}}]
    for rank, node in enumerate([*nodes, *[None] * (size - len(nodes))]):
        member = pod(f"{name}-{rank}", gpus=gpus, node=node, scheduler="volcano")
        member["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": name}
        manifests.append(member)
    return manifests
