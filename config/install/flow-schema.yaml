# The Lease gets the API server's own lane for leader election, so that it does not queue behind
# the scheduler's binds.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: gangline-leader-election
  labels:
    app.kubernetes.io/name: gangline
    app.kubernetes.io/instance: gangline
spec:
  matchingPrecedence: 200
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: gangline
            namespace: ${namespace}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces:
            - ${namespace}
