apiVersion: v1
kind: ServiceAccount
metadata:
  name: gangline
  namespace: ${namespace}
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
  - {kind: ServiceAccount, name: gangline, namespace: ${namespace}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gangline
  namespace: ${namespace}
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
  namespace: ${namespace}
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gangline}
subjects:
  - {kind: ServiceAccount, name: gangline, namespace: ${namespace}}
