# Four GPU pods share a rack, and ten CPU pods go anywhere. The CompositePodGroup makes both
# groups start together.
apiVersion: gangline.dev/v1
kind: CompositePodGroup
metadata:
  name: pipeline
spec:
  schedulingPolicy:
    gang:
      minGroupCount: 2
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: trainers
spec:
  parentCompositePodGroupName: pipeline
  schedulingPolicy:
    gang:
      minCount: 4
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: loaders
spec:
  parentCompositePodGroupName: pipeline
  schedulingPolicy:
    gang:
      minCount: 10
---
apiVersion: batch/v1
kind: Job
metadata:
  name: trainers
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: trainers
    spec:
      schedulerName: gangline
      restartPolicy: Never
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
  name: loaders
spec:
  completionMode: Indexed
  completions: 10
  parallelism: 10
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: loaders
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 4}
