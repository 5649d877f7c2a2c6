"""Runs the pods of an install as local processes, since the test bed has no container runtime."""

from gangline.model.kinds import Kind
from gangline.testing.accounts import token_of
from gangline.testing.tools import LOOPBACK, free_port, gangline_command

CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")


def run_pod(control_plane, pod, port=None):
    """With its own arguments, its ConfigMaps and its account's token, but on loopback."""
    api, metadata, spec = control_plane.api, pod["metadata"], pod["spec"]
    [container] = spec["containers"]
    places = {
        f"=:{each['containerPort']}": f"={LOOPBACK}:{port or free_port()}"
        for each in container.get("ports", ())
    }
    volumes = {each["name"]: each["configMap"]["name"] for each in spec.get("volumes", ())}
    for mount in container.get("volumeMounts", ()):
        folder = control_plane.directory / metadata["uid"] / mount["name"]
        folder.mkdir(parents=True)
        files = api.get(CONFIG_MAP, volumes[mount["name"]], metadata["namespace"])["data"]
        for name, text in files.items():
            (folder / name).write_text(text)
        places[mount["mountPath"]] = str(folder)
    arguments = container["args"]
    for inside, outside in places.items():
        arguments = [each.replace(inside, outside) for each in arguments]
    token = token_of(api, metadata["namespace"], spec["serviceAccountName"])
    kubeconfig = control_plane.write_kubeconfig(token)
    return control_plane.spawn([gangline_command(), *arguments, f"--kubeconfig={kubeconfig}"])
