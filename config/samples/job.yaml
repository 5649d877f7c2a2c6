# The recommended Job. Its three pods start together. docs/first-job.md explains each line.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  annotations:
    gangline.dev/topology: example.com/rack:preferred    # in as few racks as possible
    gangline.dev/disruption-mode: PodGroup               # evict all of its pods, or none
    gangline.dev/release-degraded-after-seconds: "600"   # give up its GPUs if it stays broken
spec:
  completionMode: Indexed
  completions: 3
  parallelism: 3
  podFailurePolicy:                                      # a lost node is not a failure
    rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
  template:
    spec:
      schedulerName: gangline
      restartPolicy: Never
      activeDeadlineSeconds: 3600                        # the longest that a pod may run
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            limits: {nvidia.com/gpu: 8}
