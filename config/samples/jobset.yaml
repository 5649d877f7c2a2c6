# The five pods of a JobSet's three Jobs start together. It needs the JobSet controller.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: jobset
spec:
  replicatedJobs:
    - name: driver
      template:
        spec:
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
    - name: workers
      replicas: 2
      template:
        spec:
          completions: 2
          parallelism: 2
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
