apiVersion: scheduling.k8s.io/v1beta1
kind: Workload
metadata: {name: serve}
spec:
  compositePodGroupTemplates:
  - name: whole
    schedulingPolicy: {gang: {minGroupCount: 1}}
    podGroupTemplates:
    - name: decode
      schedulingPolicy: {gang: {minCount: 2}}
      disruptionMode: {all: {}}
---
apiVersion: scheduling.k8s.io/v1alpha3
kind: CompositePodGroup
metadata: {name: serve}
spec:
  workloadRef: {workloadName: serve, templateName: whole}
  schedulingPolicy: {gang: {minGroupCount: 1}}
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: decode}
spec:
  workloadRef: {workloadName: serve, templateName: decode}
  parentCompositePodGroupName: serve
  schedulingPolicy: {gang: {minCount: 2}}
  schedulingConstraints: {topology: [{key: example.com/rack}]}
  disruptionMode: {all: {}}  # half a model is no use
  preemptionPolicy: Never
  resourceClaims: [{name: link, resourceClaimTemplateName: fabric}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: decode}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: decode}}
  template:
    metadata:
      labels: {app: decode}
    spec:
      schedulerName: gangline
      schedulingGroup: {podGroupName: decode}
      resourceClaims: [{name: link, resourceClaimTemplateName: fabric}]
      containers: [{name: main, image: server}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "0 3 * * *"
  jobTemplate:
    spec:
      parallelism: 4
      scheduling:
        schedulingPolicy: {gang: {minCount: 3}}
        schedulingConstraints: {topology: [{key: example.com/rack}]}
      template:
        spec:
          schedulerName: gangline
          restartPolicy: Never
          containers: [{name: main, image: evaluator}]
