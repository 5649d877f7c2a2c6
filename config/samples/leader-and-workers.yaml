# One gang of two shapes. The workers must be in their leader's rack, so the leader goes to a
# rack that has room for them, whichever pods are created first.
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: leader-and-workers
spec:
  schedulingPolicy:
    gang:
      minCount: 5
---
apiVersion: batch/v1
kind: Job
metadata:
  name: workers
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: leader-and-workers
    spec:
      schedulerName: gangline
      restartPolicy: Never
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: example.com/rack
              labelSelector:
                matchLabels: {example.com/role: leader}
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 8}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: leader
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: leader-and-workers
        example.com/role: leader
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 2}
