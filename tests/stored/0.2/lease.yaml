# What a leader published.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    gangline.dev/configuration: '{"schedulerNames":["gangline","batch"],"plugins":[{"name":"preemption","enabled":true,"weight":null,"args":{"disruptionBudgets":"Strict"}}],"search":{"solverNodes":20000,"solverVariables":100000,"backtrackSteps":20000,"timeoutSeconds":30.0,"memoryMiB":512,"patienceSeconds":2.0},"priorities":{"trustedNamespaces":[],"victimCeiling":1000000000,"victimPatienceSeconds":30.0,"preemptionDelaySeconds":90.0},"holds":{"enabled":true,"afterSeconds":300.0,"minMembers":2,"maxShare":0.25,"oversizeAlone":true,"stallSeconds":3600.0,"followerSeconds":300.0},"binding":{"concurrency":32,"prepareTimeoutSeconds":600.0,"releaseAfterSeconds":60.0,"releaseEvenIfWorkIsLost":false,"taintNominatedNodes":true},"sharing":{"reclaim":"ReportOnly","maxReclaimedPodsPerMinute":20,"maxReclaimDelaySeconds":120,"usageHalfLifeSeconds":3600.0,"systemNamespaces":["kube-system","gpu-operator"]},"jobs":{"suspend":false},"defaults":{"releaseDegradedAfterSeconds":600,"disruptionMode":"PodGroup","topology":[{"key":"example.com/rack","mode":"Preferred"}]},"moves":{"consolidate":false,"cooldownSeconds":7200.0,"replacementSeconds":60.0,"maxUnreachableShare":0.2}}'
  creationTimestamp: '2026-12-30T05:42:15Z'
  labels:
    gangline.dev/scheduler: 'true'
  name: gangline
  namespace: kube-system
  uid: 84c93f17-7b0c-433e-8818-fa309f5b8dda
spec:
  acquireTime: '2026-12-30T05:42:15.775225Z'
  holderIdentity: gangline-0_b43c6c58-359d-48f4-a600-f592298ad7af
  leaseDurationSeconds: 15
  renewTime: '2026-12-30T05:42:15.775225Z'
