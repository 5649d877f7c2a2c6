apiVersion: v1
kind: Namespace
metadata:
  name: ${namespace}
  labels:
    app.kubernetes.io/name: gangline
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
