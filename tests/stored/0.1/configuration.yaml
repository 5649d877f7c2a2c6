apiVersion: gangline.dev/v1
kind: SchedulerConfiguration
schedulerNames: [gangline, batch]
adoptEmptyGroupsOf: [scheduling.volcano.sh]
nodeSelector: {example.com/pool: training}
plugins:
  - name: packing
    enabled: true
    weight: 2
    args: {strategy: Spread, resources: {nvidia.com/gpu: 8}}
  - name: preemption
    args: {disruptionBudgets: Strict, victims: OwnSchedulerNames}
  - name: spare-accelerators
    args: {resources: ["*/npu"]}
  - {name: running-time, enabled: false}
  - name: queue-order
  - name: cordons
  - name: taints
  - name: node-affinity
  - name: resources
  - name: host-ports
  - name: pod-affinity
  - name: topology-spread
  - name: volumes
  - name: devices
  - name: topology
queue:
  initialBackoffSeconds: 0.5
  maxBackoffSeconds: 20
  sweepSeconds: 90
search:
  solverNodes: 5000
  solverVariables: 50000
  backtrackSteps: 7000
  timeoutSeconds: 15
  patienceSeconds: 1
priorities:
  trustedNamespaces: [research]
  victimCeiling: 1000
  victimPatienceSeconds: 45
holds:
  enabled: false
  afterSeconds: 120
  minMembers: 4
  maxShare: 0.5
  oversizeAlone: false
  stallSeconds: 1800
binding:
  concurrency: 16
  prepareTimeoutSeconds: 300
  releaseAfterSeconds: 100
  releaseEvenIfWorkIsLost: true
leaderElection:
  namespace: scheduling
  name: batch
  leaseSeconds: 30
  renewDeadlineSeconds: 20
  retrySeconds: 4
