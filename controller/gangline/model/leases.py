"""What a scheduler publishes on its Lease, for the commands that run its engine elsewhere."""

LEASE_LABEL = "gangline.dev/scheduler"
CONFIG_ANNOTATION = "gangline.dev/configuration"
USUAL_NAMESPACES = ("gangline-system", "kube-system")
