# A busy afternoon on cluster.yaml. `pretrain` evicts `sweep` to get a rack to itself, two small
# gangs fill gaps, and `ablation` finds no rack with room. To see it:
#
#   gangline simulate config/samples/cluster.yaml config/samples/busy-cluster.yaml --report out.html
apiVersion: v1
kind: List
items:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 1000}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: spare}, value: -10}

  # Already running.
  - apiVersion: gangline.dev/v1
    kind: PodGroup
    metadata: {name: serving}
    spec: {schedulingPolicy: {gang: {minCount: 3}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: serving-0, labels: {gangline.dev/pod-group: serving}}
    spec:
      nodeName: a1-0
      containers: &gpus-4 [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 4}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: serving-1, labels: {gangline.dev/pod-group: serving}}
    spec:
      nodeName: a1-1
      containers: *gpus-4
  - apiVersion: v1
    kind: Pod
    metadata: {name: serving-2, labels: {gangline.dev/pod-group: serving}}
    spec:
      nodeName: a2-0
      containers: *gpus-4
  - apiVersion: gangline.dev/v1
    kind: PodGroup
    metadata: {name: finetune}
    spec: {schedulingPolicy: {gang: {minCount: 2}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: finetune-0, labels: {gangline.dev/pod-group: finetune}}
    spec:
      nodeName: b2-0
      containers: &gpus-8 [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 8}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: finetune-1, labels: {gangline.dev/pod-group: finetune}}
    spec:
      nodeName: b2-1
      containers: *gpus-8
  - apiVersion: gangline.dev/v1
    kind: PodGroup
    metadata: {name: sweep}
    spec: {schedulingPolicy: {gang: {minCount: 2}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: sweep-0, labels: {gangline.dev/pod-group: sweep}}
    spec:
      nodeName: b1-0
      priorityClassName: spare
      containers: &gpus-6 [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 6}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: sweep-1, labels: {gangline.dev/pod-group: sweep}}
    spec:
      nodeName: b1-2
      priorityClassName: spare
      containers: *gpus-6

  # Just submitted.
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: pretrain, annotations: {gangline.dev/topology: example.com/rack}}
    spec:
      completionMode: Indexed
      completions: 4
      parallelism: 4
      podFailurePolicy:
        rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
      template:
        spec:
          schedulerName: gangline
          restartPolicy: Never
          priorityClassName: urgent
          containers: *gpus-8
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: distill, annotations: {gangline.dev/topology: example.com/rack}}
    spec:
      completionMode: Indexed
      completions: 2
      parallelism: 2
      podFailurePolicy:
        rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
      template:
        spec:
          schedulerName: gangline
          restartPolicy: Never
          containers: *gpus-6
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: evaluate}
    spec:
      completionMode: Indexed
      completions: 3
      parallelism: 3
      podFailurePolicy:
        rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
      template:
        spec:
          schedulerName: gangline
          restartPolicy: Never
          containers: &gpus-3 [{name: main, image: "busybox:1.37", resources: {limits: {nvidia.com/gpu: 3}}}]
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: ablation, annotations: {gangline.dev/topology: example.com/rack}}
    spec:
      completionMode: Indexed
      completions: 3
      parallelism: 3
      podFailurePolicy:
        rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
      template:
        spec:
          schedulerName: gangline
          restartPolicy: Never
          priorityClassName: spare
          containers: *gpus-8
