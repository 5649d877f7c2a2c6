# A master and three workers start together. Run Kubeflow's training operator with
# --gang-scheduler-name=gangline, and install the CRD podgroups.scheduling.x-k8s.io. The operator
# then makes the group.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: pytorchjob
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template: &template
        spec:
          schedulerName: gangline
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
              command:
                - python
                - -c
                - import torch.distributed as d; d.init_process_group("gloo"); d.barrier()
              resources:
                limits: {nvidia.com/gpu: 8}
    Worker:
      replicas: 3
      restartPolicy: OnFailure
      template: *template
