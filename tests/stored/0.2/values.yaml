monitoring:
  grafanaDashboard: true
  dashboardLabels: {grafana_folder: batch}
