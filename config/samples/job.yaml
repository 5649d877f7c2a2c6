# An Indexed Job is a gang as it is: only schedulerName is needed. The annotations are optional.
apiVersion: batch/v1
kind: Job
metadata:
  name: job
  annotations:
    gangline.dev/topology: example.com/rack:preferred
    gangline.dev/disruption-mode: PodGroup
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
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            limits: {nvidia.com/gpu: 8}
