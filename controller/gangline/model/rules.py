"""Names for the kinds of hard rule. A plugin lists those that it evaluates."""

RESOURCES = "resource requests"
TAINTS = "node taints"
CORDONS = "cordoned nodes"
NODE_AFFINITY = "spec.nodeSelector or required node affinity"
HOST_PORTS = "host ports"
POD_AFFINITY = "required pod affinity or anti-affinity"
TOPOLOGY_SPREAD = "spec.topologySpreadConstraints"
VOLUME_CLAIMS = "persistent volume claims"
RESOURCE_CLAIMS = "spec.resourceClaims"
NODE_FEATURES = "features that a node must declare"
GROUP_TOPOLOGY = "spec.schedulingConstraints.topology"

# These bind every pod, so the scheduler does not start without them.
UNIVERSAL = (RESOURCES, TAINTS, CORDONS)
