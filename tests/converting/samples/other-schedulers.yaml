apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  name: mpi
spec:
  minMember: 3  # launcher and two workers
  queue: research
---
apiVersion: v1
kind: Pod
metadata:
  name: launcher
  annotations:
    scheduling.k8s.io/group-name: mpi
spec:
  schedulerName: volcano
  containers: [{name: main, image: mpi}]
---
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: web
spec:
  minMember: 2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels:
      scheduling.x-k8s.io/pod-group: web
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: web
    spec:
      schedulerName: gangline
      containers: [{name: main, image: web}]
