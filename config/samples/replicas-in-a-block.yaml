# Eight replicas in one block, each within a rack. With a lower minGroupCount the tree starts
# with fewer replicas, but never with part of one.
apiVersion: gangline.dev/v1
kind: CompositePodGroup
metadata:
  name: replicas
spec:
  schedulingPolicy:
    gang:
      minGroupCount: 8
  schedulingConstraints:
    topology:
      - key: example.com/block
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-0
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-0
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-0
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-1
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-1
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-1
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-2
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-2
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-2
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-3
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-3
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-3
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-4
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-4
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-4
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-5
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-5
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-5
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-6
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-6
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-6
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: replica-7
spec:
  parentCompositePodGroupName: replicas
  schedulingPolicy:
    gang:
      minCount: 2
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: replica-7
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: replica-7
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 4}
