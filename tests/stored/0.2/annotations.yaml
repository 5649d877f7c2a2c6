# What a leader leaves on Jobs, pods and nodes when it evicts. The times are around
# 2026-01-31T12:00:00Z, which is 1769860800.
apiVersion: v1
kind: Node
metadata: {name: tainted}
spec:
  taints: [{key: gangline.dev/nominated, value: gangline, effect: NoSchedule}]
status:
  allocatable: {cpu: "8", pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: evicted
  namespace: default
  uid: evicted-uid
  generation: 2
  creationTimestamp: "2026-01-31T10:00:00Z"
  annotations:
    gangline.dev/suspended: '{"by":"gangline","generation":2}'
    gangline.dev/queued-since: "1769857200"
spec:
  suspend: true
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers: [{name: main, image: pause}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: yielding
  namespace: default
  uid: yielding-uid
  generation: 4
  creationTimestamp: "2026-01-31T10:00:00Z"
  annotations:
    gangline.dev/suspended: '{"by":"other","generation":4,"yieldsTo":"jobs.batch/evicted/evicted-uid"}'
spec:
  suspend: true
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers: [{name: main, image: pause}]
---
apiVersion: v1
kind: Pod
metadata: {name: low, namespace: default, uid: low-uid}
spec:
  schedulerName: gangline
  nodeName: tainted
  containers: [{name: main, image: pause, resources: {requests: {nvidia.com/gpu: "8"}}}]
---
# It has evicted twice without starting, so it pauses for ten minutes.
apiVersion: v1
kind: Pod
metadata:
  name: preemptor
  namespace: default
  uid: preemptor-uid
  annotations: {gangline.dev/evictions: 2@1769860800}
spec:
  schedulerName: gangline
  priority: 100
  containers: [{name: main, image: pause, resources: {requests: {nvidia.com/gpu: "8"}}}]
