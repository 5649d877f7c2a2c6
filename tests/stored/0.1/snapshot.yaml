apiVersion: v1
kind: ConfigMap
metadata:
  name: gangline-snapshot
  creationTimestamp: '2026-12-25T13:55:16Z'
---
apiVersion: v1
kind: Namespace
metadata:
  name: default
  uid: '9160a387-cb9b-4893-b4bf-18b030e2071a'
  creationTimestamp: '2026-12-25T13:54:58Z'
  labels:
    kubernetes.io/metadata.name: default
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: kube-node-lease
  uid: b6260329-cd67-49b7-8eac-339f30e69e1e
  creationTimestamp: '2026-12-25T13:54:58Z'
  labels:
    kubernetes.io/metadata.name: kube-node-lease
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: kube-public
  uid: '1381bd4c-4486-42b8-8fb0-7bbbebc79ba2'
  creationTimestamp: '2026-12-25T13:54:58Z'
  labels:
    kubernetes.io/metadata.name: kube-public
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: kube-system
  uid: fe2b58fe-099d-4d33-b6b4-9744b95bde9e
  creationTimestamp: '2026-12-25T13:54:58Z'
  labels:
    kubernetes.io/metadata.name: kube-system
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: high
  uid: f8d1cee7-8b47-4c46-b434-e7e9be947a8e
  generation: 1
  creationTimestamp: '2026-12-25T13:55:02Z'
value: 100
preemptionPolicy: PreemptLowerPriority
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: system-cluster-critical
  uid: '62ec84e1-eeb5-449c-b490-139b0daf73b9'
  generation: 1
  creationTimestamp: '2026-12-25T13:54:59Z'
value: 2000000000
description: Used for system critical pods that must run in the cluster, but can be
  moved to another node if necessary.
preemptionPolicy: PreemptLowerPriority
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: system-node-critical
  uid: c9bebf17-29c6-4e70-a251-76c79e2fd170
  generation: 1
  creationTimestamp: '2026-12-25T13:54:59Z'
value: 2000001000
description: Used for system critical pods that must not be moved from their current
  node.
preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Node
metadata:
  name: a1
  uid: '1da3bcd3-ab5f-4960-be72-708ac9cb70f6'
  creationTimestamp: '2026-12-25T13:55:02Z'
  labels:
    example.com/rack: a
    kubernetes.io/hostname: a1
spec: {}
status:
  allocatable:
    cpu: '96'
    memory: '768Gi'
    nvidia.com/gpu: '8'
    pods: '110'
  capacity:
    cpu: '96'
    memory: '768Gi'
    nvidia.com/gpu: '8'
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  uid: dd977255-c7ae-4787-949c-3fc84ad8cac0
  creationTimestamp: '2026-12-25T13:55:02Z'
  labels:
    example.com/rack: a
    kubernetes.io/hostname: a2
spec: {}
status:
  allocatable:
    cpu: '96'
    memory: '768Gi'
    nvidia.com/gpu: '8'
    pods: '110'
  capacity:
    cpu: '96'
    memory: '768Gi'
    nvidia.com/gpu: '8'
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  uid: b6ab65ba-c091-429b-92d7-65a503051338
  creationTimestamp: '2026-12-25T13:55:02Z'
  labels:
    example.com/rack: b
    kubernetes.io/hostname: b1
spec: {}
status:
  allocatable:
    cpu: '96'
    memory: '768Gi'
    nvidia.com/gpu: '8'
    pods: '110'
  capacity:
    cpu: '96'
    memory: '768Gi'
    nvidia.com/gpu: '8'
    pods: '110'
---
apiVersion: v1
kind: Node
metadata:
  name: c1
  uid: '05974b25-3cec-4e90-91dc-fc629db5b5c2'
  creationTimestamp: '2026-12-25T13:55:02Z'
  labels:
    kubernetes.io/hostname: c1
spec:
  taints:
  - key: repair
    effect: NoSchedule
status:
  allocatable:
    cpu: '96'
    memory: '768Gi'
    pods: '110'
  capacity:
    cpu: '96'
    memory: '768Gi'
    pods: '110'
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: running
  namespace: default
  uid: '8c87545e-986d-4333-93b4-016b880e0193'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:04Z'
spec:
  disruptionMode: PodGroup
  schedulingConstraints:
    topology:
    - key: example.com/rack
      mode: Required
  schedulingPolicy:
    gang:
      minCount: 2
status:
  bound: 2
  conditions:
  - lastTransitionTime: '2026-12-25T13:55:09Z'
    message: started with at least 2 pods
    observedGeneration: 1
    reason: Scheduled
    status: 'True'
    type: PodGroupScheduled
  members: 2
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: too-big
  namespace: default
  uid: f717c295-7acf-43b4-9817-95663675dc2f
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  disruptionMode: Pod
  schedulingPolicy:
    gang:
      minCount: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: urgent
  namespace: default
  uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
  labels:
    batch.kubernetes.io/controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    batch.kubernetes.io/job-name: urgent
    controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    job-name: urgent
  annotations:
    gangline.dev/disruption-mode: PodGroup
    gangline.dev/gang: 'true'
    gangline.dev/min-count: '2'
    gangline.dev/topology: example.com/rack
spec:
  parallelism: 2
  completions: 2
  backoffLimit: 6
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
  manualSelector: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
        batch.kubernetes.io/job-name: urgent
        controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
        job-name: urgent
    spec:
      containers:
      - name: main
        resources:
          limits:
            nvidia.com/gpu: '8'
          requests:
            cpu: '1'
            memory: '1Gi'
            nvidia.com/gpu: '8'
      priorityClassName: high
      restartPolicy: Never
      schedulerName: gangline
      terminationGracePeriodSeconds: 30
  completionMode: Indexed
  suspend: false
  podReplacementPolicy: TerminatingOrFailed
status:
  startTime: '2026-12-25T13:55:10Z'
  active: 2
  terminating: 0
  uncountedTerminatedPods: {}
  ready: 0
---
apiVersion: v1
kind: Pod
metadata:
  name: running-0
  namespace: default
  uid: eca41c34-c6e4-40f9-b33b-572e572fe382
  generation: 1
  creationTimestamp: '2026-12-25T13:55:04Z'
  labels:
    gangline.dev/pod-group: running
  annotations:
    gangline.dev/attempt: '{"id":"d9170bfa-fd2e-4e6a-bea5-921fb3f1279d","started":"2026-12-25T13:55:09Z","groupUid":"8c87545e-986d-4333-93b4-016b880e0193","required":2,"peers":["1417b4d3-c6de-4fc5-b5ed-2588ef05ee26"]}'
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: '8'
      requests:
        cpu: '1'
        memory: '1Gi'
        nvidia.com/gpu: '8'
  nodeName: a1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  conditions:
  - type: PodScheduled
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-25T13:55:09Z'
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: running-1
  namespace: default
  uid: '1417b4d3-c6de-4fc5-b5ed-2588ef05ee26'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:04Z'
  labels:
    gangline.dev/pod-group: running
  annotations:
    gangline.dev/attempt: '{"id":"d9170bfa-fd2e-4e6a-bea5-921fb3f1279d","started":"2026-12-25T13:55:09Z","groupUid":"8c87545e-986d-4333-93b4-016b880e0193","required":2,"peers":["eca41c34-c6e4-40f9-b33b-572e572fe382"]}'
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: '8'
      requests:
        cpu: '1'
        memory: '1Gi'
        nvidia.com/gpu: '8'
  nodeName: a2
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  conditions:
  - type: PodScheduled
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-25T13:55:09Z'
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: too-big-0
  namespace: default
  uid: d66d8d87-978a-4938-8569-f26a99284c0b
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
  labels:
    gangline.dev/pod-group: too-big
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: '16'
      requests:
        cpu: '1'
        memory: '1Gi'
        nvidia.com/gpu: '16'
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: too-big-1
  namespace: default
  uid: a80850a7-c5e8-45e8-b006-314c8cb0a23f
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
  labels:
    gangline.dev/pod-group: too-big
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: '16'
      requests:
        cpu: '1'
        memory: '1Gi'
        nvidia.com/gpu: '16'
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: untolerated
  namespace: default
  uid: d74b3b57-05f8-4f7b-9fe3-2a7ca43ec85c
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  containers:
  - name: main
    resources:
      requests:
        cpu: '1'
        memory: '1Gi'
  nodeSelector:
    kubernetes.io/hostname: c1
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: urgent-0-rc4hf
  namespace: default
  uid: '3340d6c3-d26f-4938-9ec5-94a06550d9fa'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:10Z'
  labels:
    batch.kubernetes.io/controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: urgent
    controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    job-name: urgent
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: urgent
    uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    controller: true
    blockOwnerDeletion: true
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: '8'
      requests:
        cpu: '1'
        memory: '1Gi'
        nvidia.com/gpu: '8'
  preemptionPolicy: PreemptLowerPriority
  priority: 100
  priorityClassName: high
  restartPolicy: Never
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: urgent-1-4ksjp
  namespace: default
  uid: '9d0dc6d7-54d0-4ce7-9a90-b86ddfd6c940'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:10Z'
  labels:
    batch.kubernetes.io/controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    batch.kubernetes.io/job-completion-index: '1'
    batch.kubernetes.io/job-name: urgent
    controller-uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    job-name: urgent
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: urgent
    uid: '585c5b98-f10d-4d60-baa1-380cc5f47e8f'
    controller: true
    blockOwnerDeletion: true
  annotations:
    batch.kubernetes.io/job-completion-index: '1'
spec:
  containers:
  - name: main
    resources:
      limits:
        nvidia.com/gpu: '8'
      requests:
        cpu: '1'
        memory: '1Gi'
        nvidia.com/gpu: '8'
  preemptionPolicy: PreemptLowerPriority
  priority: 100
  priorityClassName: high
  restartPolicy: Never
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: with-device
  namespace: default
  uid: '276ad633-a478-4191-9547-d7badcdd16f7'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  containers:
  - name: main
    resources:
      requests:
        cpu: '1'
        memory: '1Gi'
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  resourceClaims:
  - name: c0
    resourceClaimName: h100
  restartPolicy: Always
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: with-volume
  namespace: default
  uid: '33961e6b-4a7a-481b-9f34-500bebe01fa8'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  containers:
  - name: main
    resources:
      requests:
        cpu: '1'
        memory: '1Gi'
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Always
  schedulerName: gangline
  terminationGracePeriodSeconds: 30
  tolerations:
  - key: node.kubernetes.io/not-ready
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  - key: node.kubernetes.io/unreachable
    operator: Exists
    effect: NoExecute
    tolerationSeconds: 300
  volumes:
  - name: volume-0
    persistentVolumeClaim:
      claimName: data
status:
  phase: Pending
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: default
  uid: a43ff262-31fd-4640-8a07-6cf5c2fe7741
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: '1Gi'
  storageClassName: local
  volumeMode: Filesystem
status:
  phase: Pending
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: disk
  uid: b42659bd-6af1-41ea-a116-97939c80b59c
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  capacity:
    storage: '1Gi'
  csi:
    driver: disk.example.com
    volumeHandle: disk
  accessModes:
  - ReadWriteOnce
  persistentVolumeReclaimPolicy: Retain
  storageClassName: local
  volumeMode: Filesystem
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: kubernetes.io/hostname
          operator: In
          values:
          - b1
status:
  phase: Available
  lastPhaseTransitionTime: '2026-12-25T13:55:10Z'
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  uid: fd7bb571-204d-48b5-8100-112ffae15ec9
  creationTimestamp: '2026-12-25T13:55:09Z'
provisioner: kubernetes.io/no-provisioner
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: h100
  namespace: default
  uid: e0d44cfd-259b-475f-9fe2-da35401b8e5e
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  devices:
    requests:
    - name: gpu
      exactly:
        deviceClassName: gpu
        selectors:
        - cel:
            expression: device.attributes["gpu.example.com"].model == "h100"
        allocationMode: ExactCount
        count: 1
status: {}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: gpu
  uid: '518803b4-0d19-46a9-b61d-b56e10a161a9'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  selectors:
  - cel:
      expression: device.driver == "gpu.example.com"
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: a1
  uid: '51b2b79e-2f1c-4d1e-a19b-82ce96913a9c'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  driver: gpu.example.com
  pool:
    name: a1
    generation: 1
    resourceSliceCount: 1
  nodeName: a1
  devices:
  - name: d0
    attributes:
      model:
        string: t4
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: b1
  uid: '28180171-29b9-4dc9-9483-fe6b22db8efa'
  generation: 1
  creationTimestamp: '2026-12-25T13:55:09Z'
spec:
  driver: gpu.example.com
  pool:
    name: b1
    generation: 1
    resourceSliceCount: 1
  nodeName: b1
  devices:
  - name: d0
    attributes:
      model:
        string: h100
