# The RBAC that 0.1 installed. Never edit it: check_upgrade.py compares it with that release's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangline
  labels:
    app.kubernetes.io/name: gangline
rules:
  # The cluster
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]

  # Binding, evicting and explaining
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [pods/binding, events]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]

  # Gangline's own groups, some of which it makes for Jobs and sets
  - apiGroups: [gangline.dev]
    resources: [workloads, podgroups]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [gangline.dev]
    resources: [compositepodgroups]
    verbs: [list, watch]
  - apiGroups: [gangline.dev]
    resources: [podgroups/status, compositepodgroups/status]
    verbs: [patch]

  # The native Workload API
  - apiGroups: [scheduling.k8s.io]
    resources: [workloads, podgroups, compositepodgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status, compositepodgroups/status]
    verbs: [patch]

  # Coscheduling and Volcano. Their older CRDs have no status subresource, hence the plain patch.
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh]
    resources: [podgroups/status]
    verbs: [patch]

  # Jobs and sets
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list, watch]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [list, watch]
  - apiGroups: [leaderworkerset.x-k8s.io]
    resources: [leaderworkersets]
    verbs: [list, watch]

  # Volumes
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get, list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]

  # Devices
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaimtemplates]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangline-view
  labels:
    app.kubernetes.io/name: gangline
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [gangline.dev]
    resources: [workloads, podgroups, compositepodgroups]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gangline-edit
  labels:
    app.kubernetes.io/name: gangline
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # Status is the scheduler's alone.
  - apiGroups: [gangline.dev]
    resources: [workloads, podgroups, compositepodgroups]
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gangline
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gangline
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gangline}
subjects:
  - {kind: ServiceAccount, name: gangline, namespace: "kube-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangline
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
rules:
  # RBAC cannot limit a create to one name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [gangline]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gangline
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangline}
subjects:
  - {kind: ServiceAccount, name: gangline, namespace: "kube-system"}
