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
plugins: []
