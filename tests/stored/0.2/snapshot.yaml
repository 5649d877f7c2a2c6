# What `gangline snapshot` printed. speech is owed the GPUs that vision borrows.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gangline-snapshot
  creationTimestamp: '2026-12-30T05:42:19Z'
---
apiVersion: v1
kind: Namespace
metadata:
  name: capped
  uid: '50637046-45b1-4821-bbc0-cdd1903e680d'
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    kubernetes.io/metadata.name: capped
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: default
  uid: '4084d0c7-f4ff-47f7-be58-d6b66887f210'
  creationTimestamp: '2026-12-30T05:42:13Z'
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
  uid: '7343cd34-4e94-4bed-a33d-693521f510d9'
  creationTimestamp: '2026-12-30T05:42:13Z'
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
  uid: '3c6180fa-3189-402b-8e52-3899af6c420c'
  creationTimestamp: '2026-12-30T05:42:13Z'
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
  uid: e4daebcb-9277-4e1d-b281-c75d2e814e57
  creationTimestamp: '2026-12-30T05:42:12Z'
  labels:
    kubernetes.io/metadata.name: kube-system
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: speech
  uid: '3cde62da-ff8d-4f50-bb0a-5f6f28c335fa'
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    kubernetes.io/metadata.name: speech
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: v1
kind: Namespace
metadata:
  name: vision
  uid: '681fdc66-e5c0-4049-a357-24c5abadf844'
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    kubernetes.io/metadata.name: vision
spec:
  finalizers:
  - kubernetes
status:
  phase: Active
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: system-cluster-critical
  uid: '020af316-4e54-44fe-94c6-ec3baeb4f7e2'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:13Z'
value: 2000000000
description: Used for system critical pods that must run in the cluster, but can be
  moved to another node if necessary.
preemptionPolicy: PreemptLowerPriority
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: system-node-critical
  uid: '71356983-80f5-4330-8557-bc57efa34b1e'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:13Z'
value: 2000001000
description: Used for system critical pods that must not be moved from their current
  node.
preemptionPolicy: PreemptLowerPriority
---
apiVersion: v1
kind: Node
metadata:
  name: a-0
  uid: '95718b65-a930-4bd8-8ee0-8e0911c5e75b'
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    kubernetes.io/hostname: a-0
    pool: a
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
  name: a-1
  uid: '404c0e5f-d34c-4133-add9-8cf247077e01'
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    kubernetes.io/hostname: a-1
    pool: a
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
  name: a-2
  uid: '9da41021-e7b2-4cf8-841d-48598b4ed69f'
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    kubernetes.io/hostname: a-2
    pool: a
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
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: borrower-cf351d15
  namespace: vision
  uid: c89f9694-b4d0-4d72-92de-5c88e1a65ec8
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: borrower
    uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
  annotations:
    gangline.dev/made-for: jobs.batch borrower fe3b5481-b866-489c-ad1b-cd19e1666c85
spec:
  disruptionMode: Pod
  podGroupTemplateRef:
    workload:
      podGroupTemplateName: pods
      workloadName: borrower-cf351d15
  schedulingPolicy:
    gang:
      minCount: 2
status:
  bound: 2
  conditions:
  - lastTransitionTime: '2026-12-30T05:42:17Z'
    message: started with at least 2 pods
    observedGeneration: 1
    reason: Scheduled
    status: 'True'
    type: PodGroupScheduled
  members: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: over-limit
  namespace: capped
  uid: cdac736c-0634-4592-a9bb-fe0c485e690e
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  labels:
    batch.kubernetes.io/controller-uid: cdac736c-0634-4592-a9bb-fe0c485e690e
    batch.kubernetes.io/job-name: over-limit
    controller-uid: cdac736c-0634-4592-a9bb-fe0c485e690e
    job-name: over-limit
spec:
  parallelism: 1
  completions: 1
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  backoffLimit: 0
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: cdac736c-0634-4592-a9bb-fe0c485e690e
  manualSelector: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: cdac736c-0634-4592-a9bb-fe0c485e690e
        batch.kubernetes.io/job-name: over-limit
        controller-uid: cdac736c-0634-4592-a9bb-fe0c485e690e
        job-name: over-limit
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
      nodeSelector:
        pool: a
      restartPolicy: Never
      schedulerName: gangline
      terminationGracePeriodSeconds: 30
  completionMode: Indexed
  suspend: false
  podReplacementPolicy: Failed
status:
  startTime: '2026-12-30T05:42:17Z'
  active: 1
  terminating: 0
  uncountedTerminatedPods: {}
  ready: 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: no-queue
  namespace: speech
  uid: '33353397-3bc2-4c84-859b-bf37d3404a50'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  labels:
    gangline.dev/queue: missing
spec:
  parallelism: 1
  completions: 1
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  backoffLimit: 0
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: '33353397-3bc2-4c84-859b-bf37d3404a50'
  manualSelector: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: '33353397-3bc2-4c84-859b-bf37d3404a50'
        batch.kubernetes.io/job-name: no-queue
        controller-uid: '33353397-3bc2-4c84-859b-bf37d3404a50'
        job-name: no-queue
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
      nodeSelector:
        pool: a
      restartPolicy: Never
      schedulerName: gangline
      terminationGracePeriodSeconds: 30
  completionMode: Indexed
  suspend: false
  podReplacementPolicy: Failed
status:
  startTime: '2026-12-30T05:42:17Z'
  active: 1
  terminating: 0
  uncountedTerminatedPods: {}
  ready: 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: owed
  namespace: speech
  uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  labels:
    batch.kubernetes.io/controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
    batch.kubernetes.io/job-name: owed
    controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
    job-name: owed
spec:
  parallelism: 2
  completions: 2
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  backoffLimit: 0
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
  manualSelector: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
        batch.kubernetes.io/job-name: owed
        controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
        job-name: owed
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
      nodeSelector:
        pool: a
      restartPolicy: Never
      schedulerName: gangline
      terminationGracePeriodSeconds: 30
  completionMode: Indexed
  suspend: false
  podReplacementPolicy: Failed
status:
  startTime: '2026-12-30T05:42:18Z'
  active: 2
  terminating: 0
  uncountedTerminatedPods: {}
  ready: 0
---
apiVersion: batch/v1
kind: Job
metadata:
  name: borrower
  namespace: vision
  uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  labels:
    batch.kubernetes.io/controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    batch.kubernetes.io/job-name: borrower
    controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    job-name: borrower
spec:
  parallelism: 2
  completions: 2
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  backoffLimit: 0
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
  manualSelector: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
        batch.kubernetes.io/job-name: borrower
        controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
        job-name: borrower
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
      nodeSelector:
        pool: a
      restartPolicy: Never
      schedulerName: gangline
      terminationGracePeriodSeconds: 30
  completionMode: Indexed
  suspend: false
  podReplacementPolicy: Failed
status:
  startTime: '2026-12-30T05:42:17Z'
  active: 2
  terminating: 0
  uncountedTerminatedPods: {}
  ready: 2
---
apiVersion: batch/v1
kind: Job
metadata:
  name: covered
  namespace: vision
  uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    batch.kubernetes.io/controller-uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
    batch.kubernetes.io/job-name: covered
    controller-uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
    job-name: covered
spec:
  parallelism: 1
  completions: 1
  podFailurePolicy:
    rules:
    - action: Ignore
      onPodConditions:
      - type: DisruptionTarget
        status: 'True'
  backoffLimit: 0
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
  manualSelector: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
        batch.kubernetes.io/job-name: covered
        controller-uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
        job-name: covered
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
      nodeSelector:
        pool: a
      restartPolicy: Never
      schedulerName: gangline
      terminationGracePeriodSeconds: 30
  completionMode: Indexed
  suspend: false
  podReplacementPolicy: Failed
status:
  startTime: '2026-12-30T05:42:16Z'
  active: 1
  terminating: 0
  uncountedTerminatedPods: {}
  ready: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: over-limit-0-trlg9
  namespace: capped
  uid: '902fd6b4-5ce2-4aa3-ba95-d9278648e217'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  labels:
    batch.kubernetes.io/controller-uid: cdac736c-0634-4592-a9bb-fe0c485e690e
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: over-limit
    controller-uid: cdac736c-0634-4592-a9bb-fe0c485e690e
    job-name: over-limit
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: over-limit
    uid: cdac736c-0634-4592-a9bb-fe0c485e690e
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
  nodeSelector:
    pool: a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  conditions:
  - type: PodScheduled
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-30T05:42:17Z'
    reason: OverQuota
    message: it needs 8 nvidia.com/gpu, and Queue capped has 0 left of its limit of
      0
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: too-big-d8zj5
  namespace: default
  uid: '856377e4-fd12-4d4e-8a32-c62b26e782b6'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  labels:
    app: a
  ownerReferences:
  - apiVersion: apps/v1
    kind: ReplicaSet
    name: too-big
    uid: '7c0c6671-bcec-492c-ba81-9d13bf801206'
    controller: true
    blockOwnerDeletion: true
spec:
  containers:
  - name: main
    resources:
      requests:
        cpu: '60'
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
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: too-big-fkxtd
  namespace: default
  uid: '1f90d3e3-1dd4-44c1-a2d9-b1f3114d85c1'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  labels:
    app: a
  ownerReferences:
  - apiVersion: apps/v1
    kind: ReplicaSet
    name: too-big
    uid: '7c0c6671-bcec-492c-ba81-9d13bf801206'
    controller: true
    blockOwnerDeletion: true
spec:
  containers:
  - name: main
    resources:
      requests:
        cpu: '60'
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
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: too-big-jnb4d
  namespace: default
  uid: '5838f855-831c-40f8-b2a1-42eb5ef566c6'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  labels:
    app: a
  ownerReferences:
  - apiVersion: apps/v1
    kind: ReplicaSet
    name: too-big
    uid: '7c0c6671-bcec-492c-ba81-9d13bf801206'
    controller: true
    blockOwnerDeletion: true
spec:
  containers:
  - name: main
    resources:
      requests:
        cpu: '60'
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
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: too-big-zwp2q
  namespace: default
  uid: '8d157662-a67a-4801-a03c-d7d3a2aa2c8a'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  labels:
    app: a
  ownerReferences:
  - apiVersion: apps/v1
    kind: ReplicaSet
    name: too-big
    uid: '7c0c6671-bcec-492c-ba81-9d13bf801206'
    controller: true
    blockOwnerDeletion: true
spec:
  containers:
  - name: main
    resources:
      requests:
        cpu: '60'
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
status:
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: no-queue-0-swx98
  namespace: speech
  uid: '880489c2-2a41-4bab-bd17-e459793dfbeb'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  labels:
    batch.kubernetes.io/controller-uid: '33353397-3bc2-4c84-859b-bf37d3404a50'
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: no-queue
    controller-uid: '33353397-3bc2-4c84-859b-bf37d3404a50'
    job-name: no-queue
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: no-queue
    uid: '33353397-3bc2-4c84-859b-bf37d3404a50'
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
  nodeSelector:
    pool: a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  conditions:
  - type: PodScheduled
    status: 'False'
    lastProbeTime: null
    lastTransitionTime: '2026-12-30T05:42:17Z'
    reason: WaitingForQueue
    message: there is no Queue missing
  phase: Pending
---
apiVersion: v1
kind: Pod
metadata:
  name: owed-0-9j7r2
  namespace: speech
  uid: '14a9176c-d2ef-4f80-b35e-e27bdcae263e'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  labels:
    batch.kubernetes.io/controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: owed
    controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
    job-name: owed
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: owed
    uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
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
  nodeSelector:
    pool: a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  name: owed-1-wgtwd
  namespace: speech
  uid: c5aa3874-e5eb-4baf-a7a4-2e00cff17492
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  labels:
    batch.kubernetes.io/controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
    batch.kubernetes.io/job-completion-index: '1'
    batch.kubernetes.io/job-name: owed
    controller-uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
    job-name: owed
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: owed
    uid: '4d391666-8b2f-4efa-a47e-aba980fe2908'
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
  nodeSelector:
    pool: a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  name: borrower-0-8fz9t
  namespace: vision
  uid: '3ed3391a-f0a4-4b56-b734-2ec40c6b1732'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  labels:
    batch.kubernetes.io/controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: borrower
    controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    job-name: borrower
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: borrower
    uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    controller: true
    blockOwnerDeletion: true
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gangline.dev/attempt: '{"id":"ca3fd563d76b9c44-2","started":"2026-12-30T05:42:17Z","groupUid":"fe3b5481-b866-489c-ad1b-cd19e1666c85","required":2,"peers":["eb4308be-38b8-4a59-921a-2cedc303bbf5"]}'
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
  nodeName: a-1
  nodeSelector:
    pool: a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  conditions:
  - type: Ready
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: null
    message: ''
  - type: PodScheduled
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-30T05:42:17Z'
  containerStatuses:
  - name: main
  phase: Running
  startTime: '2026-12-30T05:42:17Z'
---
apiVersion: v1
kind: Pod
metadata:
  name: borrower-1-clf7j
  namespace: vision
  uid: eb4308be-38b8-4a59-921a-2cedc303bbf5
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  labels:
    batch.kubernetes.io/controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    batch.kubernetes.io/job-completion-index: '1'
    batch.kubernetes.io/job-name: borrower
    controller-uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    job-name: borrower
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: borrower
    uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
    controller: true
    blockOwnerDeletion: true
  annotations:
    batch.kubernetes.io/job-completion-index: '1'
    gangline.dev/attempt: '{"id":"ca3fd563d76b9c44-2","started":"2026-12-30T05:42:17Z","groupUid":"fe3b5481-b866-489c-ad1b-cd19e1666c85","required":2,"peers":["3ed3391a-f0a4-4b56-b734-2ec40c6b1732"]}'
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
  nodeName: a-2
  nodeSelector:
    pool: a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  conditions:
  - type: Ready
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: null
    message: ''
  - type: PodScheduled
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-30T05:42:17Z'
  containerStatuses:
  - name: main
  phase: Running
  startTime: '2026-12-30T05:42:17Z'
---
apiVersion: v1
kind: Pod
metadata:
  name: covered-0-tsxff
  namespace: vision
  uid: a0bf2770-4bfd-41a8-9b95-fc433fc25230
  generation: 1
  creationTimestamp: '2026-12-30T05:42:16Z'
  labels:
    batch.kubernetes.io/controller-uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
    batch.kubernetes.io/job-completion-index: '0'
    batch.kubernetes.io/job-name: covered
    controller-uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
    job-name: covered
  ownerReferences:
  - apiVersion: batch/v1
    kind: Job
    name: covered
    uid: '74ac1aa9-7ccd-4991-9b0b-a9cdc9e1ee33'
    controller: true
    blockOwnerDeletion: true
  annotations:
    batch.kubernetes.io/job-completion-index: '0'
    gangline.dev/attempt: '{"id":"ca3fd563d76b9c44-1","started":"2026-12-30T05:42:17Z","groupUid":"a0bf2770-4bfd-41a8-9b95-fc433fc25230","required":1}'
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
  nodeName: a-0
  nodeSelector:
    pool: a
  preemptionPolicy: PreemptLowerPriority
  priority: 0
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
  conditions:
  - type: Ready
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: null
    message: ''
  - type: PodScheduled
    status: 'True'
    lastProbeTime: null
    lastTransitionTime: '2026-12-30T05:42:17Z'
  containerStatuses:
  - name: main
  phase: Running
  startTime: '2026-12-30T05:42:17Z'
---
apiVersion: gangline.dev/v1
kind: Queue
metadata:
  name: capped
  uid: '44d6d3d0-87fc-498d-811d-fbed1346d03b'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:16Z'
spec:
  namespaces:
  - capped
  quotas:
  - limit: 0
    resource: nvidia.com/gpu
status:
  conditions:
  - lastTransitionTime: '2026-12-30T05:42:18Z'
    message: ''
    observedGeneration: 1
    reason: Valid
    status: 'True'
    type: Valid
  history:
    lostSeconds: {}
    recentlyBorrowed: []
    time: '2026-12-30T05:42:18Z'
    usedSeconds: {}
  quotas:
  - borrowed: '0'
    guarantee: '0'
    limit: '0'
    name: nvidia.com/gpu
    resource: nvidia.com/gpu
    used: '0'
    waiting: '8'
  waitingGroups: 1
---
apiVersion: gangline.dev/v1
kind: Queue
metadata:
  name: speech
  uid: f0cdca88-e16e-435a-b885-92020cf6df30
  generation: 1
  creationTimestamp: '2026-12-30T05:42:16Z'
spec:
  namespaces:
  - speech
  quotas:
  - guarantee: 16
    resource: nvidia.com/gpu
status:
  conditions:
  - lastTransitionTime: '2026-12-30T05:42:18Z'
    message: ''
    observedGeneration: 1
    reason: Valid
    status: 'True'
    type: Valid
  history:
    lostSeconds: {}
    recentlyBorrowed: []
    time: '2026-12-30T05:42:18Z'
    usedSeconds: {}
  quotas:
  - borrowed: '0'
    guarantee: '16'
    name: nvidia.com/gpu
    resource: nvidia.com/gpu
    used: '0'
    waiting: '8'
  waitingGroups: 1
---
apiVersion: gangline.dev/v1
kind: Queue
metadata:
  name: vision
  uid: '4ebcbb25-edba-4f1e-98ee-f7dd9be17d52'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:16Z'
spec:
  namespaces:
  - vision
  quotas:
  - guarantee: 8
    resource: nvidia.com/gpu
status:
  conditions:
  - lastTransitionTime: '2026-12-30T05:42:18Z'
    message: ''
    observedGeneration: 1
    reason: Valid
    status: 'True'
    type: Valid
  history:
    lostSeconds: {}
    recentlyBorrowed:
    - amount: 0.0001
      resource: nvidia.com/gpu
    time: '2026-12-30T05:42:18Z'
    usedSeconds:
      nvidia.com/gpu: 22
  quotas:
  - borrowed: '16'
    guarantee: '8'
    name: nvidia.com/gpu
    resource: nvidia.com/gpu
    used: '24'
    waiting: '0'
  waitingGroups: 0
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: pods
  namespace: speech
  uid: '7f60bf44-20f6-427a-b064-5a51b164aef9'
  creationTimestamp: '2026-12-30T05:42:17Z'
spec:
  hard:
    pods: '10'
status:
  hard:
    pods: '10'
  used:
    pods: '2'
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: too-big
  namespace: default
  uid: '7c0c6671-bcec-492c-ba81-9d13bf801206'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:18Z'
  annotations:
    gangline.dev/gang: 'true'
spec:
  replicas: 4
  selector:
    matchLabels:
      app: a
  template:
    metadata:
      labels:
        app: a
    spec:
      containers:
      - name: main
        resources:
          requests:
            cpu: '60'
            memory: '1Gi'
      restartPolicy: Always
      schedulerName: gangline
      terminationGracePeriodSeconds: 30
status:
  replicas: 4
  fullyLabeledReplicas: 4
  observedGeneration: 1
---
apiVersion: gangline.dev/v1
kind: Workload
metadata:
  name: borrower-cf351d15
  namespace: vision
  uid: '1e6bd6fb-f7b2-493d-8b93-4f3c2b05fa23'
  generation: 1
  creationTimestamp: '2026-12-30T05:42:17Z'
  ownerReferences:
  - apiVersion: batch/v1
    controller: true
    kind: Job
    name: borrower
    uid: fe3b5481-b866-489c-ad1b-cd19e1666c85
  annotations:
    gangline.dev/made-for: jobs.batch borrower fe3b5481-b866-489c-ad1b-cd19e1666c85
spec:
  controllerRef:
    apiGroup: batch
    kind: Job
    name: borrower
  podGroupTemplates:
  - name: pods
    schedulingPolicy:
      gang:
        minCount: 2
