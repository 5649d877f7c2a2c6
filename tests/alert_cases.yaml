# For `promtool test rules`. Each case lists every alert that fires at that time.
rule_files: [../config/alerts.yaml]
tests:
  - name: a handover, a repair, one release and a standby are all normal
    interval: 1m
    input_series:
      - {series: 'gangline_leader{pod="a"}', values: 1x10 0x50}
      - {series: 'gangline_leader{pod="b"}', values: 0x11 1x49}
      - {series: 'gangline_in_sync{pod="a"}', values: 1x10 0x50}
      - {series: 'gangline_in_sync{pod="b"}', values: 0x12 1x48}
      - {series: gangline_half_started_gangs, values: 0x10 1x2 0x47}
      - {series: 'gangline_released_pods_total{reason="GangHalfStarted"}', values: 0x13 64x46}
      - {series: 'gangline_bind_seconds_count{result="bound"}', values: 0+100x60}
      - {series: 'gangline_bind_seconds_count{result="failed"}', values: 0+1x60}
      - {series: 'gangline_queued_groups{reason="Unschedulable"}', values: 500x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: []}

  - name: nothing is scraped
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="GanglineAbsent"}', value: 1}]

  - name: one install has no leader, and another's leader is cut off
    interval: 1m
    input_series:
      - {series: 'gangline_leader{namespace="x"}', values: 0x30}
      - {series: 'gangline_leader{namespace="y"}', values: 1x30}
      - {series: 'gangline_in_sync{namespace="y"}', values: 0x30}
      - {series: 'gangline_watch_healthy{namespace="y",resource="pods"}', values: 0x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GanglineNoLeader"}', value: 1}
          - {labels: '{alertname="GanglineOutOfSync"}', value: 1}

  - name: the leader works, but badly
    interval: 1m
    input_series:
      - {series: gangline_leader, values: 1x60}
      - {series: gangline_in_sync, values: 1x60}
      - {series: 'gangline_watch_healthy{resource="jobsets.jobset.x-k8s.io"}', values: 0x60}
      - {series: gangline_half_started_gangs, values: 1x60}
      - {series: gangline_degraded_gangs, values: 1x60}
      - {series: 'gangline_released_pods_total{reason="GangHalfStarted"}', values: 0+1x60}
      - {series: 'gangline_bind_seconds_count{result="bound"}', values: 0+4x60}
      - {series: 'gangline_bind_seconds_count{result="failed"}', values: 0+1x60}
      - {series: 'gangline_queued_groups{reason="SchedulerError"}', values: 1x60}
      - {series: 'gangline_cycle_seconds_bucket{le="1.0"}', values: 0+90x60}
      - {series: 'gangline_cycle_seconds_bucket{le="2.5"}', values: 0+100x60}
      - {series: 'gangline_cycle_seconds_bucket{le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="GanglineWatchBroken"}', value: 1}
          - {labels: '{alertname="GanglineGangHalfStarted"}', value: 1}
          - {labels: '{alertname="GanglineGangDegraded"}', value: 1}
          - {labels: '{alertname="GanglineReleasingOften"}', value: 1}
          - {labels: '{alertname="GanglineBindsFailing"}', value: 1}
          - {labels: '{alertname="GanglineSchedulerErrors"}', value: 1}
          - {labels: '{alertname="GanglineCyclesSlow"}', value: 1}

  - name: a full, shared cluster with short holds is normal
    interval: 1m
    input_series:
      - {series: gangline_leader, values: 1x180}
      - {series: 'gangline_accelerators{resource="gpu",state="allocated"}', values: 88x30 58x60 88x88}
      - {series: 'gangline_accelerators{resource="gpu",state="held"}', values: 0x30 30x60 0x88}
      - {series: 'gangline_accelerators{resource="gpu",state="stranded"}', values: 4x180}
      - {series: 'gangline_accelerators{resource="gpu",state="unavailable"}', values: 8x180}
      - {series: 'gangline_queue_guarantee{queue="nearly-full"}', values: 32x180}
      - {series: 'gangline_queue_used{queue="nearly-full"}', values: 28x180}
      - {series: 'gangline_queue_waiting{queue="nearly-full"}', values: 8x180}
      - {series: 'gangline_queue_guarantee{queue="quiet"}', values: 32x180}
      - {series: 'gangline_queue_used{queue="quiet"}', values: 0x180}
      - {series: 'gangline_queue_waiting{queue="quiet"}', values: 0x60 16x10 0x108}
      - {series: 'gangline_queue_guarantee{queue="borrower"}', values: 0x180}
      - {series: 'gangline_queue_used{queue="borrower"}', values: 0x180}
      - {series: 'gangline_queue_waiting{queue="borrower"}', values: 500x180}
      - {series: 'gangline_queue_valid{queue="parent-came-late"}', values: 0x5 1x174}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 3h, exp_samples: []}

  - name: GPUs of one kind go to waste, across a handover
    interval: 1m
    input_series:
      - {series: gangline_leader, values: 1x130}
      - {series: 'gangline_accelerators{pod="a",resource="gpu",state="allocated"}', values: 66x59 stale}
      - {series: 'gangline_accelerators{pod="a",resource="gpu",state="held"}', values: 16x59 stale}
      - {series: 'gangline_accelerators{pod="a",resource="gpu",state="stranded"}', values: 6x59 stale}
      - {series: 'gangline_accelerators{pod="a",resource="gpu",state="unavailable"}', values: 12x59 stale}
      - {series: 'gangline_accelerators{pod="b",resource="gpu",state="allocated"}', values: _x60 66x70}
      - {series: 'gangline_accelerators{pod="b",resource="gpu",state="held"}', values: _x60 16x70}
      - {series: 'gangline_accelerators{pod="b",resource="gpu",state="stranded"}', values: _x60 6x70}
      - {series: 'gangline_accelerators{pod="b",resource="gpu",state="unavailable"}', values: _x60 12x70}
      - {series: 'gangline_accelerators{resource="tpu",state="allocated"}', values: 1000x130}
    promql_expr_test:
      - expr: count by (alertname, resource) (ALERTS{alertstate="firing"})
        eval_time: 125m
        exp_samples:
          - {labels: '{alertname="GanglineAcceleratorsHeld",resource="gpu"}', value: 1}
          - {labels: '{alertname="GanglineAcceleratorsStranded",resource="gpu"}', value: 1}
          - {labels: '{alertname="GanglineAcceleratorsUnavailable",resource="gpu"}', value: 1}

  - name: teams do not get what they are promised
    interval: 1m
    input_series:
      - {series: gangline_leader, values: 1x40}
      - {series: 'gangline_queue_guarantee{queue="would-fit"}', values: 32x40}
      - {series: 'gangline_queue_used{queue="would-fit"}', values: 24x40}
      - {series: 'gangline_queue_waiting{queue="would-fit"}', values: 8x40}
      - {series: 'gangline_queue_guarantee{queue="backlog"}', values: 32x40}
      - {series: 'gangline_queue_used{queue="backlog"}', values: 8x40}
      - {series: 'gangline_queue_waiting{queue="backlog"}', values: 500x40}
      - {series: 'gangline_queue_valid{queue="orphan"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, queue) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="GanglineQueueUnderGuarantee",queue="would-fit"}', value: 1}
          - {labels: '{alertname="GanglineQueueUnderGuarantee",queue="backlog"}', value: 1}
          - {labels: '{alertname="GanglineQueueInvalid",queue="orphan"}', value: 1}
