apiVersion: gangline.dev/v1
kind: Queue
metadata: {name: vision, uid: vision-uid, generation: 3}
spec:
  parent: research
  namespaces: [vision]
  namespaceSelector:
    matchLabels: {team: vision}
    matchExpressions:
    - {key: stage, operator: NotIn, values: [retired]}
  weight: 2.5
  minRuntimeSeconds: 600
  quotas:
  - {resource: nvidia.com/gpu, nodeSelector: {model: h100}, guarantee: 16, limit: "32"}
  - {deviceClassName: gpu.nvidia.com, guarantee: 4}
status:
  conditions:
  - type: Valid
    status: "True"
    reason: Valid
    message: ""
    observedGeneration: 3
    lastTransitionTime: "2026-01-31T11:00:00Z"
  quotas:
  - name: nvidia.com/gpu on model=h100
    resource: nvidia.com/gpu
    nodeSelector: {model: h100}
    guarantee: "16"
    limit: "32"
    used: "24"
    borrowed: "8"
    waiting: "4"
  - {name: gpu.nvidia.com, deviceClassName: gpu.nvidia.com, guarantee: "4", used: "0"}
  waitingGroups: 1
  history:
    time: "2026-01-31T12:00:00Z"
    recentlyBorrowed:
    - {resource: nvidia.com/gpu, nodeSelector: {model: h100}, amount: 6.5}
    - {deviceClassName: gpu.nvidia.com, amount: 0.25}
    usedSeconds: {nvidia.com/gpu: 86400}
    lostSeconds: {nvidia.com/gpu: 1200}
