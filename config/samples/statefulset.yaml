# A StatefulSet's three pods start together. It must be Parallel: by default it creates each pod
# only once the one before is ready, and the gang would never be complete.
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: statefulset
spec:
  schedulingPolicy:
    gang:
      minCount: 3
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: statefulset
spec:
  podManagementPolicy: Parallel
  replicas: 3
  selector:
    matchLabels:
      gangline.dev/pod-group: statefulset
  template:
    metadata:
      labels:
        gangline.dev/pod-group: statefulset
    spec:
      schedulerName: gangline
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, infinity]
          resources:
            limits: {nvidia.com/gpu: 8}
