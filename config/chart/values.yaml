# By default gangline:APP_VERSION. No image is published: build one from the Dockerfile.
image: ""
imagePullSecrets: []

# The keys of a SchedulerConfiguration, without apiVersion and kind.
config: {}
# More variables for the scheduler, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: []

replicas: 2
# No limits: throttling delays the Lease, and memory grows with the cluster.
resources:
  requests: {cpu: 500m, memory: 512Mi}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: []
affinity: {}

# The CRDs, the ClusterRoles and the uninstall hook. A cluster has them once, so a second release
# sets this to false.
clusterWide: true
# Rules to grant on top of the shipped ones, for the kinds that your own plugins watch or write.
extraRules: []

monitoring:
  # These two need the Prometheus Operator's CRDs, and get the labels.
  podMonitor: false
  prometheusRule: false
  labels: {}
  # A ConfigMap with the dashboard, which Grafana's sidecar finds by these labels.
  grafanaDashboard: false
  dashboardLabels: {grafana_dashboard: "1"}
