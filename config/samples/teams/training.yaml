# The speech team needs two whole nodes. Its guarantee takes them back from the sweep.
apiVersion: batch/v1
kind: Job
metadata: {name: training, namespace: speech}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      schedulerName: gangline
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "3600"]
          resources:
            limits: {nvidia.com/gpu: 8}
