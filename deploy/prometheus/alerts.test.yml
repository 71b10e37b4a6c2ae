# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: a stage with work stalls only if it has workers and finishes nothing
    interval: 1m
    input_series:
      - {series: 'slipway_queue_depth{stage="author", instance="c1"}', values: 5x60}
      - {series: 'slipway_queue_depth{stage="author", instance="c2"}', values: 5x60}
      - {series: 'slipway_workers{stage="author"}', values: 2x60}
      - {series: 'slipway_stage_runs_total{stage="author", outcome="passed"}', values: 7x60}
      - {series: 'slipway_stage_runs_total{stage="author", outcome="retried"}', values: 0+1x60}
      # Slow, but moving.
      - {series: 'slipway_queue_depth{stage="contrast"}', values: 5x60}
      - {series: 'slipway_workers{stage="contrast"}', values: 2x60}
      - {series: 'slipway_stage_runs_total{stage="contrast", outcome="skipped"}', values: 0x19 1x19 2x20}
      # One job, put off again and again, and so not always in the queue.
      - {series: 'slipway_queue_depth{stage="bootstrap"}', values: 1x9 0 1x9 0 1x40}
      - {series: 'slipway_workers{stage="bootstrap"}', values: 2x60}
      - {series: 'slipway_stage_runs_total{stage="bootstrap", outcome="deferred"}', values: 0+9x60}
      # Another alert's business.
      - {series: 'slipway_queue_depth{stage="verify"}', values: 5x60}
      - {series: 'slipway_workers{stage="verify"}', values: 0x60}
      # Idle.
      - {series: 'slipway_queue_depth{stage="source"}', values: 0x60}
      - {series: 'slipway_workers{stage="source"}', values: 2x60}
    alert_rule_test:
      - {alertname: SlipwayQueueStalled, eval_time: 29m}
      - alertname: SlipwayQueueStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, stage: author}
            exp_annotations:
              summary: The author stage has work and workers, but has finished nothing for 30 minutes.
              runbook: docs/operating/runbook.md#slipwayqueuestalled
          - exp_labels: {severity: critical, stage: bootstrap}
            exp_annotations:
              summary: The bootstrap stage has work and workers, but has finished nothing for 30 minutes.
              runbook: docs/operating/runbook.md#slipwayqueuestalled

  - name: a pool may be empty while it has no work, or while it starts
    interval: 1m
    input_series:
      - {series: 'slipway_queue_depth{namespace="a", stage="verify"}', values: 3x20}
      - {series: 'slipway_workers{namespace="a", stage="verify"}', values: 0x20}
      - {series: 'slipway_queue_depth{namespace="b", stage="verify"}', values: 3x20}
      - {series: 'slipway_workers{namespace="b", stage="verify"}', values: 0x7 1x12}
      - {series: 'slipway_queue_depth{namespace="a", stage="author"}', values: 0x20}
      - {series: 'slipway_workers{namespace="a", stage="author"}', values: 0x20}
    alert_rule_test:
      - {alertname: SlipwayNoWorkers, eval_time: 7m}
      - alertname: SlipwayNoWorkers
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, stage: verify}
            exp_annotations:
              summary: Jobs wait for the verify stage, and no worker does it.
              runbook: docs/operating/runbook.md#slipwaynoworkers

  - name: one fleet loses its collector while another replaces its own
    interval: 1m
    input_series:
      - {series: 'slipway_build_info{namespace="a", role="collector"}', values: 1x9 stale}
      - {series: 'slipway_build_info{namespace="b", role="collector", instance="old"}', values: 1x9 stale}
      - {series: 'slipway_build_info{namespace="b", role="collector", instance="new"}', values: _x12 1x20}
    alert_rule_test:
      - {alertname: SlipwayNoCollector, eval_time: 11m}
      - alertname: SlipwayNoCollector
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a}
            exp_annotations: &no-collector
              summary: No collector answers, so nothing is exported and the other alerts are blind.
              runbook: docs/operating/runbook.md#slipwaynocollector

  - name: nothing has ever been scraped
    interval: 1m
    alert_rule_test:
      - alertname: SlipwayNoCollector
        eval_time: 6m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *no-collector}

  - name: a service is down only if no collector reaches it
    interval: 1m
    input_series:
      - {series: 'slipway_service_up{service="redis", instance="c1"}', values: 1x4 0x10}
      - {series: 'slipway_service_up{service="redis", instance="c2"}', values: 1x4 0x10}
      - {series: 'slipway_service_up{service="rabbitmq", instance="c1"}', values: 0x15}
      - {series: 'slipway_service_up{service="rabbitmq", instance="c2"}', values: 1x15}
    alert_rule_test:
      - {alertname: SlipwayServiceDown, eval_time: 6m}
      - alertname: SlipwayServiceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, service: redis}
            exp_annotations:
              summary: No collector can reach redis.
              runbook: docs/operating/runbook.md#slipwayservicedown

  - name: dead letters count once, until they are purged
    interval: 1m
    input_series:
      - {series: 'slipway_dead_letters{instance="c1"}', values: 0x9 2x9 0x9}
      - {series: 'slipway_dead_letters{instance="c2"}', values: 0x9 2x9 0x9}
    alert_rule_test:
      - {alertname: SlipwayDeadLetters, eval_time: 9m}
      - alertname: SlipwayDeadLetters
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The dead-letter queue holds 2 unreadable messages.
              runbook: docs/operating/runbook.md#slipwaydeadletters
      - {alertname: SlipwayDeadLetters, eval_time: 21m}

  - name: failures count until they are retried
    interval: 1m
    input_series:
      - {series: 'slipway_failed_jobs{stage="author"}', values: 4x20 0x10}
      - {series: 'slipway_failed_jobs{stage="verify"}', values: 0x30}
    alert_rule_test:
      - alertname: SlipwayJobsFailed
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, stage: author}
            exp_annotations:
              summary: 4 jobs have failed in the author stage, and wait for a retry.
              runbook: docs/operating/runbook.md#slipwayjobsfailed
      - {alertname: SlipwayJobsFailed, eval_time: 22m}

  - name: a skip rate must jump, on enough verdicts before and after
    interval: 1m
    input_series:
      # From 10% to 90%, after two hours.
      - {series: 'slipway_skips_total{stage="bootstrap", reason="bootstrap_failed"}', values: 0+1x120 129+9x60}
      - {series: 'slipway_passes_total{stage="bootstrap"}', values: 0+9x120 1081+1x60}
      # Always 90%.
      - {series: 'slipway_skips_total{stage="contrast", reason="no_contrast"}', values: 0+9x180}
      - {series: 'slipway_passes_total{stage="contrast"}', values: 0+1x180}
      # From none to all, but of a handful.
      - {series: 'slipway_skips_total{stage="verify", reason="verify_failed"}', values: 0x120 0.2+0.2x60}
      - {series: 'slipway_passes_total{stage="verify"}', values: 0+0.2x120 24x60}
      # From none of a handful to all of many.
      - {series: 'slipway_skips_total{stage="author", reason="unfair"}', values: 0x130 9+9x50}
      - {series: 'slipway_passes_total{stage="author"}', values: 0+0.05x120 6x60}
      # Screening.
      - {series: 'slipway_skips_total{stage="source", reason="no_test_change"}', values: 0+1x120 129+9x60}
      - {series: 'slipway_passes_total{stage="source"}', values: 0+9x120 1081+1x60}
    alert_rule_test:
      - {alertname: SlipwaySkipRateJumped, eval_time: 120m}
      - alertname: SlipwaySkipRateJumped
        eval_time: 155m
        exp_alerts:
          - exp_labels: {severity: warning, stage: bootstrap}
            exp_annotations:
              summary: The bootstrap stage skips a far larger share than in the six hours before.
              runbook: docs/operating/runbook.md#slipwayskipratejumped
