"""Does to manifests what the API server and Kubernetes' controllers would do."""
