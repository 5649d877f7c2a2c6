# Nodes to try the samples on, without a cluster:
#
#   gangline simulate config/samples/cluster.yaml config/samples/one-rack.yaml
#
# Block a has racks of 2 and 3 nodes, and block b has two racks of 4. Each node has 8 GPUs.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: a1-0
      labels: {example.com/block: a, example.com/rack: a1, kubernetes.io/hostname: a1-0}
    status: &status
      allocatable: {cpu: "96", memory: 768Gi, pods: "110", nvidia.com/gpu: "8"}
      conditions: [{type: Ready, status: "True"}]
  - apiVersion: v1
    kind: Node
    metadata:
      name: a1-1
      labels: {example.com/block: a, example.com/rack: a1, kubernetes.io/hostname: a1-1}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: a2-0
      labels: {example.com/block: a, example.com/rack: a2, kubernetes.io/hostname: a2-0}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: a2-1
      labels: {example.com/block: a, example.com/rack: a2, kubernetes.io/hostname: a2-1}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: a2-2
      labels: {example.com/block: a, example.com/rack: a2, kubernetes.io/hostname: a2-2}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b1-0
      labels: {example.com/block: b, example.com/rack: b1, kubernetes.io/hostname: b1-0}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b1-1
      labels: {example.com/block: b, example.com/rack: b1, kubernetes.io/hostname: b1-1}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b1-2
      labels: {example.com/block: b, example.com/rack: b1, kubernetes.io/hostname: b1-2}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b1-3
      labels: {example.com/block: b, example.com/rack: b1, kubernetes.io/hostname: b1-3}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b2-0
      labels: {example.com/block: b, example.com/rack: b2, kubernetes.io/hostname: b2-0}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b2-1
      labels: {example.com/block: b, example.com/rack: b2, kubernetes.io/hostname: b2-1}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b2-2
      labels: {example.com/block: b, example.com/rack: b2, kubernetes.io/hostname: b2-2}
    status: *status
  - apiVersion: v1
    kind: Node
    metadata:
      name: b2-3
      labels: {example.com/block: b, example.com/rack: b2, kubernetes.io/hostname: b2-3}
    status: *status
