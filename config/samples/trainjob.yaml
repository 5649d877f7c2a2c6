# A runtime and a job for Kubeflow Trainer v2, which makes a JobSet of them. Gangline takes that
# JobSet for a gang, so the runtime has no podGroupPolicy.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: torch-gangline
  labels: {trainer.kubeflow.org/framework: torch}
spec:
  mlPolicy:
    numNodes: 1
    torch: {}
  template:
    metadata:
      annotations:
        gangline.dev/topology: example.com/rack:preferred
        gangline.dev/disruption-mode: PodGroup
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              podFailurePolicy:
                rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]
              template:
                spec:
                  schedulerName: gangline
                  restartPolicy: Never
                  containers:
                    - name: node
                      image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata:
  name: trainjob
spec:
  runtimeRef: {kind: TrainingRuntime, name: torch-gangline}
  trainer:
    numNodes: 3
    command:
      - torchrun
      - --no-python
      - python
      - -c
      - import torch.distributed as d; d.init_process_group("gloo"); d.barrier()
    resourcesPerNode:
      limits: {nvidia.com/gpu: 8}
