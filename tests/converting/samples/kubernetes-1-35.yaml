# Training, as written for Kubernetes 1.35.
apiVersion: scheduling.k8s.io/v1alpha1
kind: Workload
metadata:
  name: train
spec:
  podGroups:
    # One per shard.
    - name: workers
      policy:
        gang:
          minCount: 2  # both or neither
    - name: driver
      policy: {basic: {}}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data:
      mode:   "0644"   # untouched
--- # the first shard
apiVersion: batch/v1
kind: Job
metadata:
  name: shard-a
spec:
  parallelism: 2
  template:
    spec:
      schedulerName: gangline
      workloadRef:
        name: train
        podGroup: workers
        podGroupReplicaKey: a  # the shard

      # What runs.
      restartPolicy: 'Never'
      containers:
        - name: main
          image: trainer
          args:
            - |
              # not a comment
              train --shard a
---
apiVersion: v1
kind: Pod
metadata:
  name: driver
# Small.
spec:
  schedulerName: gangline
  workloadRef: {name: train, podGroup: driver}
  containers: [{ name: main, image: driver }]
