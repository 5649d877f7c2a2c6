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
