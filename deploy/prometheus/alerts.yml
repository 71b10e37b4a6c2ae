# Every collector reports the whole fleet, hence `max`. Kubernetes' `namespace` label keeps fleets
# apart, and may be absent.
groups:
  - name: slipway
    rules:
      # Not by the oldest job's age: a long queue may be moving, and a job that is deferred again and
      # again stays young.
      - alert: SlipwayQueueStalled
        expr: |
          (
            max by (namespace, stage) (slipway_queue_depth) > 0
            or sum by (namespace, stage) (rate(slipway_stage_runs_total{outcome="deferred"}[5m])) > 0
          )
          unless sum by (namespace, stage) (rate(slipway_stage_runs_total{outcome=~"passed|skipped"}[5m])) > 0
          unless max by (namespace, stage) (slipway_workers) == 0
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: The {{ $labels.stage }} stage has work and workers, but has finished nothing for 30 minutes.
          runbook: docs/operating/runbook.md#slipwayqueuestalled

      # A pool may scale to zero, and needs some minutes to come back.
      - alert: SlipwayNoWorkers
        expr: |
          max by (namespace, stage) (slipway_queue_depth) > 0
          and max by (namespace, stage) (slipway_workers) == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Jobs wait for the {{ $labels.stage }} stage, and no worker does it.
          runbook: docs/operating/runbook.md#slipwaynoworkers

      # `absent` alone would miss one fleet's loss while another has a collector.
      - alert: SlipwayNoCollector
        expr: |
          (
            group by (namespace) (last_over_time(slipway_build_info[1d]))
            unless group by (namespace) (slipway_build_info{role="collector"})
          )
          or on () group(absent(slipway_build_info{role="collector"}))
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No collector answers, so nothing is exported and the other alerts are blind.
          runbook: docs/operating/runbook.md#slipwaynocollector

      - alert: SlipwayServiceDown
        expr: max by (namespace, service) (slipway_service_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: No collector can reach {{ $labels.service }}.
          runbook: docs/operating/runbook.md#slipwayservicedown

      - alert: SlipwayDeadLetters
        expr: max by (namespace) (slipway_dead_letters) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The dead-letter queue holds {{ $value }} unreadable messages.
          runbook: docs/operating/runbook.md#slipwaydeadletters

      - alert: SlipwayJobsFailed
        expr: max by (namespace, stage) (slipway_failed_jobs) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} jobs have failed in the {{ $labels.stage }} stage, and wait for a retry."
          runbook: docs/operating/runbook.md#slipwayjobsfailed

      # Not for `source`, whose skips come in a burst whenever a repository is screened.
      - record: stage:slipway_skips:rate5m
        expr: sum by (namespace, stage) (max by (namespace, stage, reason) (rate(slipway_skips_total{stage!="source"}[5m])))
      - record: stage:slipway_verdicts:rate5m
        expr: stage:slipway_skips:rate5m + max by (namespace, stage) (rate(slipway_passes_total[5m]))

      # Most pull requests are skipped on a good day too, so a stage is compared with its own past.
      # Each period needs 20 verdicts, or chance would do.
      - alert: SlipwaySkipRateJumped
        expr: |
          sum_over_time(stage:slipway_skips:rate5m[30m]) / sum_over_time(stage:slipway_verdicts:rate5m[30m])
            - sum_over_time(stage:slipway_skips:rate5m[6h] offset 30m) / sum_over_time(stage:slipway_verdicts:rate5m[6h] offset 30m)
            > 0.3
          and avg_over_time(stage:slipway_verdicts:rate5m[30m]) * 1800 >= 20
          and sum_over_time(stage:slipway_verdicts:rate5m[6h:1m] offset 30m) * 60 >= 20
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The {{ $labels.stage }} stage skips a far larger share than in the six hours before.
          runbook: docs/operating/runbook.md#slipwayskipratejumped
