apiVersion: gangline.dev/v1
kind: SchedulerConfiguration
binding:
  taintNominatedNodes: true
search:
  memoryMiB: 512
plugins: []
