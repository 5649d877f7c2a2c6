# All three pods go to nodes with the same value of example.com/rack. Of the racks that fit,
# the tightest is taken. A replacement pod returns to that rack.
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: one-rack
spec:
  schedulingPolicy:
    gang:
      minCount: 3
  schedulingConstraints:
    topology:
      - key: example.com/rack
---
apiVersion: batch/v1
kind: Job
metadata:
  name: one-rack
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  podFailurePolicy:
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    metadata:
      labels:
        gangline.dev/pod-group: one-rack
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 8}
