import subprocess
import sys

PLUGIN = """
import sys
import gangline.kube.client
assert "kubernetes_asyncio.client.models.v1_pod" not in sys.modules

import kubernetes_asyncio
from kubernetes_asyncio import client, config, watch
from kubernetes_asyncio.client.models import V1Node

assert client.CoreV1Api and config.load_kube_config and watch.Watch and client.V1Node is V1Node
assert client.models.V1Pod is client.V1Pod
assert kubernetes_asyncio.__version__ and not hasattr(client, "nothing")
"""


def test_the_generated_classes_are_loaded_only_for_a_plugin_that_uses_them():
    subprocess.run([sys.executable, "-c", PLUGIN], check=True)
