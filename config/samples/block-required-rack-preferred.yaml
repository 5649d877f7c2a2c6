# Six pods in one block, and in as few of its racks as can hold them. Levels are listed widest
# first. Neighbouring completion indexes share a rack.
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: one-block
spec:
  schedulingPolicy:
    gang:
      minCount: 6
  schedulingConstraints:
    topology:
      - key: example.com/block
      - key: example.com/rack
        mode: Preferred
---
apiVersion: batch/v1
kind: Job
metadata:
  name: one-block
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 6
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: one-block
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 8}
