# job.yaml with torchrun, and a Service by which the pods find pod 0. It needs no operator.
apiVersion: v1
kind: Service
metadata:
  name: pytorch
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: pytorch}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: pytorch
  annotations:
    gangline.dev/topology: example.com/rack:preferred
    gangline.dev/disruption-mode: PodGroup
    gangline.dev/release-degraded-after-seconds: "600"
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
      activeDeadlineSeconds: 3600
      subdomain: pytorch
      containers:
        - name: main
          image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
          command:
            - torchrun
            - --nnodes=3
            - --nproc-per-node=8
            - --node-rank=$(JOB_COMPLETION_INDEX)
            - --master-addr=pytorch-0.pytorch
            - --no-python
            - python
            - -c
            - import torch.distributed as d; d.init_process_group("gloo"); d.barrier()
          resources:
            limits: {nvidia.com/gpu: 8}
