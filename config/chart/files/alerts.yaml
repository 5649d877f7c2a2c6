# Prometheus alert rules. They take one install to be one pair of `job` and `namespace` labels.
groups:
  - name: gangline
    rules:
      - alert: GanglineAbsent
        expr: absent(gangline_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Gangline replica is being scraped.
          description: Check that its pods run. A replica that cannot start logs the fix.
      - alert: GanglineNoLeader
        expr: max by (job, namespace) (gangline_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the Lease, so nothing is scheduled.
          description: Check who holds the Lease, and whether the replicas can reach the API server.
      - alert: GanglineOutOfSync
        expr: gangline_in_sync == 0 and gangline_leader == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader has paused, because a watch that it needs is broken.
          description: gangline_watch_healthy names the resource, and the log gives the error.
      - alert: GanglineWatchBroken
        expr: gangline_watch_healthy == 0 and ignoring (resource) gangline_in_sync == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The watch on {{ $labels.resource }} is broken.
          description: Groups of that kind are delayed. The log gives the error.
      - alert: GanglineGangHalfStarted
        expr: gangline_half_started_gangs > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A half-started gang has been neither finished nor released.
          description: Its Degraded condition or Event says what stands in the way.
      - alert: GanglineGangDegraded
        expr: gangline_degraded_gangs > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A gang runs below its minimum, and keeps its room.
          description: Look for Degraded Events. Free room for the missing members, or restart it.
      - alert: GanglineReleasingOften
        # One release deletes its pods within a few minutes. This needs a new one every 15.
        expr: increase(gangline_released_pods_total{reason="GangHalfStarted"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Gangs keep being half-started and released.
          description: Look for a webhook that refuses binds, or another scheduler on the same nodes.
      - alert: GanglineBindsFailing
        expr: >-
          sum without (result) (rate(gangline_bind_seconds_count{result="failed"}[10m]))
          / sum without (result) (rate(gangline_bind_seconds_count[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of binds fail.
          description: The log gives the server's answer under "An attempt failed".
      - alert: GanglineSchedulerErrors
        expr: gangline_queued_groups{reason="SchedulerError"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Groups wait because of an error, and not for room.
          description: Their status names the plugin or the write that failed.
      - alert: GanglineCyclesSlow
        expr: histogram_quantile(0.99, rate(gangline_cycle_seconds_bucket[10m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Cycles take over a second, which delays the watches and the Lease.
          description: Compare the rates of gangline_plugin_seconds_sum, and check for CPU throttling.
      # The rest aggregate over replicas, so that an alert keeps its labels when the leader changes.
      - alert: GanglineAcceleratorsHeld
        expr: >-
          sum by (job, namespace, resource) (gangline_accelerators{state="held"})
          / sum by (job, namespace, resource) (gangline_accelerators) > 0.1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Holds keep {{ $value | humanizePercentage }} of {{ $labels.resource }} empty.
          description: >-
            `gangline status -A` lists the gangs that wait, and `gangline explain` names the work
            that each waits for. Jobs that set activeDeadlineSeconds can backfill a hold.
      - alert: GanglineAcceleratorsStranded
        expr: >-
          sum by (job, namespace, resource) (gangline_accelerators{state="stranded"})
          / sum by (job, namespace, resource) (gangline_accelerators) > 0.05
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of {{ $labels.resource }} is free but unusable.'
          description: >-
            Their nodes have run out of CPU, memory or pod slots. Look for pods that take much of
            a node and few of its accelerators.
      - alert: GanglineAcceleratorsUnavailable
        expr: >-
          sum by (job, namespace, resource) (gangline_accelerators{state="unavailable"})
          / sum by (job, namespace, resource) (gangline_accelerators) > 0.1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of {{ $labels.resource }} is out of service.'
          description: Their nodes are cordoned, not ready or unreachable. See `kubectl get nodes`.
      - alert: GanglineQueueUnderGuarantee
        # A queue that is just under its guarantee rightly waits, if its next gang would pass it.
        expr: >-
          max by (job, namespace, queue, resource, nodes) (
            gangline_queue_waiting > 0 and (
              gangline_queue_used + gangline_queue_waiting <= gangline_queue_guarantee
              or gangline_queue_used < gangline_queue_guarantee / 2
            )
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} waits for {{ $labels.resource }} while under its guarantee.
          description: >-
            `gangline explain` says why its groups do not reclaim. Look for guarantees that exceed
            the working nodes, a long minRuntimeSeconds, or reclaim that is ReportOnly.
      - alert: GanglineQueueInvalid
        expr: min by (job, namespace, queue) (gangline_queue_valid) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Queue {{ $labels.queue }} has a fault, and its work may wait.
          description: '`kubectl get gq` names the fault, and its status has the details.'
