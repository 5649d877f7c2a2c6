# Two replicas of three pods. Each replica starts together, in one rack. It needs the
# LeaderWorkerSet controller.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: serve
  annotations:
    gangline.dev/topology: example.com/rack
    gangline.dev/disruption-mode: PodGroup
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 3
    workerTemplate:
      spec:
        schedulerName: gangline
        containers:
          - name: main
            image: busybox:1.37
            command: [sleep, infinity]
            resources:
              limits: {nvidia.com/gpu: 8}
