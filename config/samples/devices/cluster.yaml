# One node with two GPUs that a DRA driver publishes. Each can be had whole, or in two halves.
# The node advertises no nvidia.com/gpu: the first DeviceClass serves that name.
apiVersion: v1
kind: Node
metadata:
  name: gpu-node
  labels: {kubernetes.io/hostname: gpu-node}
status:
  allocatable: {cpu: "96", memory: 768Gi, pods: "110"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.nvidia.com}
spec:
  extendedResourceName: nvidia.com/gpu
  selectors: [{cel: {expression: 'device.attributes["gpu.nvidia.com"].type == "gpu"'}}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: mig.nvidia.com}
spec:
  selectors: [{cel: {expression: 'device.attributes["gpu.nvidia.com"].type == "mig"'}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpu-node-counters}
spec:
  driver: gpu.nvidia.com
  nodeName: gpu-node
  pool: {name: gpu-node, generation: 1, resourceSliceCount: 2}
  sharedCounters:
    - {name: gpu-0, counters: &whole {memory: {value: 80Gi}}}
    - {name: gpu-1, counters: *whole}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: gpu-node-devices}
spec:
  driver: gpu.nvidia.com
  nodeName: gpu-node
  pool: {name: gpu-node, generation: 1, resourceSliceCount: 2}
  devices:
    - name: gpu-0
      attributes: &gpu {type: {string: gpu}}
      consumesCounters: [{counterSet: gpu-0, counters: &whole {memory: {value: 80Gi}}}]
    - name: gpu-1
      attributes: *gpu
      consumesCounters: [{counterSet: gpu-1, counters: *whole}]
    - name: gpu-0-mig-0
      attributes: &mig {type: {string: mig}, profile: {string: 3g.40gb}}
      consumesCounters: [{counterSet: gpu-0, counters: &half {memory: {value: 40Gi}}}]
    - name: gpu-1-mig-0
      attributes: *mig
      consumesCounters: [{counterSet: gpu-1, counters: *half}]
    - name: gpu-0-mig-1
      attributes: *mig
      consumesCounters: [{counterSet: gpu-0, counters: *half}]
    - name: gpu-1-mig-1
      attributes: *mig
      consumesCounters: [{counterSet: gpu-1, counters: *half}]
