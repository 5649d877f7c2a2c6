apiVersion: gangline.dev/v1
kind: Workload
metadata: {name: train, namespace: default}
spec:
  controllerRef: {apiGroup: batch, kind: Job, name: train}
  podGroupTemplates:
    - name: workers
      schedulingPolicy: {gang: {minCount: 4}}
      schedulingConstraints:
        topology:
          - {key: example.com/block, mode: Required}
          - {key: example.com/rack, mode: Preferred}
      resourceClaims:
        - {name: link, resourceClaimTemplateName: fabric}
        - {name: cache, resourceClaimName: shared-cache}
      disruptionMode: PodGroup
      priorityClassName: high
      priority: 100
      preemptionPolicy: Never
    - name: helpers
      schedulingPolicy: {basic: {}}
      disruptionMode: Pod
      preemptionPolicy: PreemptLowerPriority
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata:
  name: workers
  namespace: default
  annotations: {gangline.dev/made-for: jobs.batch train job-uid}
  finalizers: [gangline.dev/podgroup-protection]
spec:
  podGroupTemplateRef: {workload: {workloadName: train, podGroupTemplateName: workers}}
  parentCompositePodGroupName: replica
  schedulingPolicy: {gang: {minCount: 4}}
  schedulingConstraints:
    topology:
      - {key: example.com/block, mode: Required}
      - {key: example.com/rack, mode: Preferred}
  resourceClaims:
    - {name: link, resourceClaimTemplateName: fabric}
    - {name: cache, resourceClaimName: shared-cache}
  disruptionMode: PodGroup
  priorityClassName: high
  priority: 100
  preemptionPolicy: Never
status:
  conditions:
    - type: PodGroupScheduled
      status: "True"
      reason: Scheduled
      message: started with at least 4 pods
      lastTransitionTime: "2026-01-31T12:00:00Z"
      observedGeneration: 1
    - type: Degraded
      status: "True"
      reason: BelowMinimum
      message: it runs with fewer members than it needs
      lastTransitionTime: "2026-01-31T13:00:00Z"
      observedGeneration: 1
  resourceClaimStatuses: [{name: link, resourceClaimName: workers-link}]
  held: {reason: Replacement, nodes: 1, nodeNames: [a1]}
  members: 4
  bound: 3
---
apiVersion: gangline.dev/v1
kind: PodGroup
metadata: {name: helpers, namespace: default}
spec:
  schedulingPolicy: {basic: {}}
  disruptionMode: Pod
  preemptionPolicy: PreemptLowerPriority
---
apiVersion: gangline.dev/v1
kind: CompositePodGroup
metadata: {name: replica, namespace: default}
spec:
  podGroupTemplateRef: {workload: {workloadName: train, podGroupTemplateName: workers}}
  parentCompositePodGroupName: service
  schedulingPolicy: {gang: {minGroupCount: 2}}
  schedulingConstraints:
    topology:
      - {key: example.com/block, mode: Required}
      - {key: example.com/rack, mode: Preferred}
  disruptionMode: PodGroup
  priorityClassName: high
  priority: 100
  preemptionPolicy: Never
status:
  conditions:
    - type: PodGroupScheduled
      status: "False"
      reason: WaitingForMembers
      message: it has 1 of the 2 groups that it needs
      lastTransitionTime: "2026-01-31T12:00:00Z"
      observedGeneration: 1
  held: {reason: LongWait, nodes: 2, nodeNames: [a1, a2]}
  members: 4
  bound: 3
---
apiVersion: gangline.dev/v1
kind: CompositePodGroup
metadata:
  name: service
  namespace: default
  annotations: {gangline.dev/release-degraded-after-seconds: "600"}
spec:
  schedulingPolicy: {basic: {}}
  disruptionMode: Pod
  preemptionPolicy: PreemptLowerPriority
