# Two teams share the 24 GPUs of `./task sandbox -- --small`. See docs/sharing.md.
apiVersion: v1
kind: Namespace
metadata: {name: vision}
---
apiVersion: v1
kind: Namespace
metadata: {name: speech}
---
apiVersion: gangline.dev/v1
kind: Queue
metadata: {name: vision}
spec:
  namespaces: [vision]
  quotas:
    - {resource: nvidia.com/gpu, guarantee: 8}
---
apiVersion: gangline.dev/v1
kind: Queue
metadata: {name: speech}
spec:
  namespaces: [speech]
  quotas:
    - {resource: nvidia.com/gpu, guarantee: 16, limit: 20}
