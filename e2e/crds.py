"""Stand-ins for other projects' CRDs."""

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def minimal_crd(group, versions, kind, status=None, *, subresource=True):
    """It takes any spec. `status` has the schemas of the status fields, or is None for any."""
    plural = f"{kind.lower()}s"
    status_schema = {"type": "object", "properties": status} if status else _ANYTHING
    schema = {"type": "object", "properties": {"spec": _ANYTHING, "status": status_schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            # The server wants this in groups that end in k8s.io.
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": index == 0,
                    "schema": {"openAPIV3Schema": schema},
                    "subresources": {"status": {}} if subresource else {},
                }
                for index, version in enumerate(versions)
            ],
        },
    }
