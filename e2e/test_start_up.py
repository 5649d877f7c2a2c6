"""A cluster that is not ready stops `gangline run` with the fix, and with no traceback."""

import socket

import yaml

from gangline.testing.tools import LOOPBACK

pytest_plugins = ["e2e.proxy"]


def complaint(process):
    assert process.wait_for_exit() == 1
    assert "Traceback" not in process.log
    return process.log.partition("error: ")[2]


def test_an_unreachable_server(control_plane, start_scheduler):
    # A socket that is bound and does not listen refuses connections.
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        server = f"https://{LOOPBACK}:{closed.getsockname()[1]}"
        content = yaml.safe_load(control_plane.kubeconfig.read_text())
        content["clusters"][0]["cluster"]["server"] = server
        said = complaint(start_scheduler(kubeconfig=control_plane.write_yaml("wrong", content)))
    assert f"Cannot reach the API server at {server}" in said
    assert "--kubeconfig" in said


def test_missing_crds(proxy, start_scheduler):
    proxy.refuse("/apis/gangline.dev/", 404)
    said = complaint(start_scheduler(kubeconfig=proxy.kubeconfig))
    assert "podgroups.gangline.dev" in said
    assert "gangline manifests --crds-only | kubectl apply -f -" in said


def test_missing_permissions(control_plane, start_scheduler):
    said = complaint(start_scheduler(kubeconfig=control_plane.unprivileged_kubeconfig))
    for words in ("ClusterRole", "watch nodes", "create pods/binding", "patch pods/status"):
        assert words in said


def test_a_port_that_is_taken(start_scheduler):
    with socket.create_server((LOOPBACK, 0)) as taken:
        said = complaint(start_scheduler(f"--listen={LOOPBACK}:{taken.getsockname()[1]}"))
    assert "Choose another with --listen" in said
