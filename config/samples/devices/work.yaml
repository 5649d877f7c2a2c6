# Two workers with half a GPU each, and a pod that asks for a whole one in the usual way.
# The halves are put on one GPU, so all three run.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: half-gpu}
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: mig.nvidia.com
            selectors: [{cel: {expression: 'device.attributes["gpu.nvidia.com"].profile == "3g.40gb"'}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: tune}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      schedulerName: gangline
      restartPolicy: Never
      resourceClaims: [{name: gpu, resourceClaimTemplateName: half-gpu}]
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            claims: [{name: gpu}]
---
apiVersion: v1
kind: Pod
metadata: {name: whole}
spec:
  schedulerName: gangline
  containers:
    - name: main
      image: busybox:1.37
      command: [sleep, "60"]
      resources:
        limits: {nvidia.com/gpu: 1}
