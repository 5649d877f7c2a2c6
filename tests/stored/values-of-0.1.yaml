# Values files that 0.1's chart installed. Never edit them.
global: {imageRegistry: example.com}
enabled: true
x-selector: &selector {pool: system}
nodeSelector: *selector
image: example.com/gangline:0.1.0
imagePullSecrets: [{name: registry}]
replicas: "3"
resources:
  requests: {cpu: "1", memory: 1073741824}
  limits: {cpu: 1.5, memory: 4Gi, ephemeral-storage: null}
env:
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.example.com:4318"}
  - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
tolerations: [{key: system, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
extraRules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]
config:
  holds: null
  search: {solverNodes: 2000000, timeoutSeconds: null}
  plugins: [{name: node-health, weight: null, args: {anything: [1]}}]
monitoring: {podMonitor: "true", prometheusRule: 1, labels: {release: prometheus}}
---
image: null
imagePullSecrets: null
replicas: null
resources: null
priorityClassName: null
nodeSelector: {kubernetes.io/os: null}
clusterWide: null
monitoring: {podMonitor: null, labels: null}
---
image: ""
replicas: 0
priorityClassName: ""
env: {}
tolerations: {}
nodeSelector: []
affinity: []
clusterWide: 0
