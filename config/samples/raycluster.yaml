# A head and two workers start together, and workers that are added later start as they fit. This
# needs KubeRay without a batch scheduler, which would replace the schedulerName.
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: raycluster
spec:
  schedulingPolicy:
    gang:
      minCount: 3
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: raycluster
spec:
  headGroupSpec:
    rayStartParams: {}
    template:
      metadata:
        labels:
          gangline.dev/pod-group: raycluster
      spec:
        schedulerName: gangline
        containers:
          - name: head
            image: rayproject/ray:2.46.0
            resources:
              limits: {cpu: 2, memory: 8Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 2
      maxReplicas: 4
      rayStartParams: {}
      template:
        metadata:
          labels:
            gangline.dev/pod-group: raycluster
        spec:
          schedulerName: gangline
          containers:
            - name: worker
              image: rayproject/ray:2.46.0-gpu
              resources:
                limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 8}
