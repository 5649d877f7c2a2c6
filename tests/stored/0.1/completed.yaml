# A gang that started whole and then shrank. Its waiting pod is no evidence against the attempt.
apiVersion: gangline.dev/v1
kind: PodGroup
metadata: {name: g, namespace: default, uid: group-uid}
spec:
  schedulingPolicy: {gang: {minCount: 2}}
---
apiVersion: v1
kind: Pod
metadata:
  name: g-0
  namespace: default
  uid: first-uid
  labels: {gangline.dev/pod-group: g}
  annotations:
    gangline.dev/attempt: '{"id":"5f0c2a9e41d7","started":"2026-01-31T12:00:00Z","groupUid":"group-uid","required":2,"peers":["second-uid"]}'
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: g, uid: owner-uid, controller: true}]
spec:
  schedulerName: gangline
  nodeName: "n"
  containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: g-1
  namespace: default
  uid: second-uid
  annotations:
    gangline.dev/pod-group: g
    gangline.dev/completed-attempt: 0b7d1c33e8a2,5f0c2a9e41d7
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: g, uid: owner-uid, controller: true}]
spec:
  schedulerName: gangline
  nodeSelector: {kubernetes.io/hostname: gone}
  containers: [{name: main, image: pause, resources: {requests: {cpu: "1"}}}]
