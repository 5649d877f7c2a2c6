apiVersion: gangline.dev/v1
kind: SchedulerConfiguration
binding:
  taintNominatedNodes: true
plugins: []
