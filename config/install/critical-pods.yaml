# GKE admits pods of a system-critical class only where a quota is scoped to it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: gangline
  namespace: ${namespace}
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
