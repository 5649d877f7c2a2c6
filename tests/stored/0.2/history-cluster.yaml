# The cluster for history.csv and sacct.txt.
apiVersion: v1
kind: Node
metadata:
  name: a1-0
  labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3, example.com/block: a, example.com/rack: a1}
status:
  allocatable: {cpu: "96", pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: a2-0
  labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3, example.com/block: a, example.com/rack: a2}
status:
  allocatable: {cpu: "96", pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: v1
kind: Node
metadata:
  name: b1-0
  labels: {nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB, example.com/block: b, example.com/rack: b1}
status:
  allocatable: {cpu: "96", pods: "110", nvidia.com/gpu: "8"}
---
apiVersion: gangline.dev/v1
kind: Queue
metadata: {name: vision}
spec:
  quotas: [{resource: nvidia.com/gpu, guarantee: 16}]
---
apiVersion: gangline.dev/v1
kind: Queue
metadata: {name: speech}
spec:
  quotas: [{resource: nvidia.com/gpu, limit: 4}]
