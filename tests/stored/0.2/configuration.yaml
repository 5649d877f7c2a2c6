apiVersion: gangline.dev/v1
kind: SchedulerConfiguration
binding:
  taintNominatedNodes: true
search:
  memoryMiB: 512
sharing:
  reclaim: ReportOnly
  maxReclaimedPodsPerMinute: 20
  maxReclaimDelaySeconds: 120
  usageHalfLifeSeconds: 3600
  systemNamespaces: [kube-system, gpu-operator]
priorities:
  preemptionDelaySeconds: 90
holds:
  followerSeconds: 300
jobs:
  suspend: false
defaults:
  releaseDegradedAfterSeconds: 600
  disruptionMode: PodGroup
  topology: [{key: example.com/rack, mode: Preferred}]
moves:
  consolidate: false
  cooldownSeconds: 7200
  replacementSeconds: 60
  maxUnreachableShare: 0.2
plugins: []
