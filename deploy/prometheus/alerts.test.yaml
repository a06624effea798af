# promtool test rules deploy/prometheus/alerts.test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a busy worker, an idle one and one with no drift figures raise nothing
    interval: 1m
    input_series:
      - {series: 'streampz_ready{job="streampz", instance="a"}', values: 1x60}
      - {series: 'streampz_messages_total{job="streampz", instance="a"}', values: 0+18000x60}
      - {series: 'streampz_messages_total{job="streampz", instance="b"}', values: 5x60}
      - {series: 'streampz_lag_messages{job="streampz", instance="a", partition="0"}', values: 8000x60}
      - {series: 'streampz_lag_messages{job="streampz", instance="b", partition="1"}', values: 0x60}
      - {series: 'streampz_dead_letters_total{job="streampz", instance="a"}', values: 0+90x60}
      - {series: 'streampz_last_progress_timestamp_seconds{job="streampz", instance="a"}', values: 0+60x60}
      - {series: 'streampz_paused{job="streampz", instance="a"}', values: 0x20 1 1 0x38}
      - {series: 'streampz_format_mismatch{job="streampz", instance="a"}', values: 0x60}
      - {series: 'streampz_model_stale{job="streampz", instance="a"}', values: 0x20 1 1 0x38}
      - {series: 'process_start_time_seconds{job="streampz", instance="a"}', values: 0x20 1260x39}
      - {series: 'streampz_drift_cell_distance{job="streampz", instance="a"}', values: 0.15x60}
      - {series: 'streampz_drift_cell_distance{job="streampz", instance="b"}', values: NaN NaN NaN}
      - {series: 'streampz_drift_outside_share{job="streampz", instance="a"}', values: 0.02x60}
      - {series: 'streampz_drift_p_outlier{job="streampz", instance="a"}', values: -0.1x60}
      - {series: 'streampz_backlog_stalled_seconds{job="streampz", instance="a"}', values: 5x20 65 125 0x37}
      - {series: 'streampz_backlog_stalled_seconds{job="streampz", instance="b"}', values: NaN NaN NaN}
      - {series: 'streampz_backlog_messages{job="streampz", instance="a"}', values: 0x20 NaN NaN 9x37}
      - {series: 'streampz_lost_messages_total{job="streampz", instance="a"}', values: 0x60}
      - {series: 'streampz_recreated_topics_total{job="streampz", instance="a"}', values: 0x60}
      - {series: 'streampz_format_mismatch{job="another"}', values: 1x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: every worker is unready or gone
    interval: 1m
    input_series:
      - {series: 'streampz_ready{job="streampz", instance="a"}', values: 1x5 0x20}
      - {series: 'streampz_ready{job="streampz", instance="b"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: StreampzDown, eval_time: 14m, exp_alerts: []}
      - alertname: StreampzDown
        eval_time: 17m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: No worker is ready.}}

  - name: a worker keeps restarting
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="streampz", instance="a"}', values: 0x4 300x4 600x4 900x4}
    alert_rule_test:
      - {alertname: StreampzRestarting, eval_time: 14m, exp_alerts: []}
      - alertname: StreampzRestarting
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz, instance: a}
            exp_annotations: {summary: a has restarted 3 times in half an hour.}

  - name: the workers move, but too slowly
    interval: 1m
    input_series:
      - {series: 'streampz_messages_total{job="streampz", instance="a"}', values: 0+600x30}
      - {series: 'streampz_lag_messages{job="streampz", instance="a", partition="0"}', values: 3000x30}
      - {series: 'streampz_lag_messages{job="streampz", instance="a", partition="1"}', values: 3000x30}
    alert_rule_test:
      - {alertname: StreampzStalled, eval_time: 20m, exp_alerts: []}
      - alertname: StreampzLagging
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: The backlog is 10m 0s of work.}

  - name: one worker reads nothing, one is paused, and one's loop has stopped
    interval: 1m
    input_series:
      - {series: 'streampz_messages_total{job="streampz", instance="a"}', values: 0+600x5 3000x25}
      - {series: 'streampz_lag_messages{job="streampz", instance="a", partition="0"}', values: 1x30}
      - {series: 'streampz_paused{job="streampz", instance="b"}', values: 0x5 1x25}
      - {series: 'streampz_last_progress_timestamp_seconds{job="streampz", instance="c"}', values: 0+60x5 300x25}
    alert_rule_test:
      - {alertname: StreampzStalled, eval_time: 9m, exp_alerts: []}
      - {alertname: StreampzLagging, eval_time: 25m, exp_alerts: []}
      - alertname: StreampzStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: streampz, instance: a}
            exp_annotations: {summary: a is not getting through its messages.}
          - exp_labels: {severity: critical, job: streampz, instance: b}
            exp_annotations: {summary: b is not getting through its messages.}
          - exp_labels: {severity: critical, job: streampz, instance: c}
            exp_annotations: {summary: c is not getting through its messages.}

  - name: input waits and nothing is committed, though one worker cannot tell
    interval: 1m
    input_series:
      - {series: 'streampz_backlog_stalled_seconds{job="streampz", instance="a"}', values: 0+60x10 0x10}
      - {series: 'streampz_backlog_stalled_seconds{job="streampz", instance="b"}', values: NaN NaN NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - {alertname: StreampzNothingCommitted, eval_time: 5m, exp_alerts: []}
      - alertname: StreampzNothingCommitted
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: streampz}
            exp_annotations: {summary: "Input has waited for 7m 0s, and nothing has been committed."}
      - {alertname: StreampzNothingCommitted, eval_time: 12m, exp_alerts: []}

  - name: a ready worker cannot reach a partition's leader
    interval: 1m
    input_series:
      - {series: 'streampz_ready{job="streampz", instance="a"}', values: 1x15}
      - {series: 'streampz_backlog_messages{job="streampz", instance="a"}', values: 0 NaN NaN NaN NaN NaN NaN NaN NaN}
    alert_rule_test:
      - {alertname: StreampzBacklogUnknown, eval_time: 9m, exp_alerts: []}
      - alertname: StreampzBacklogUnknown
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: "Workers are ready, but none can tell how much input is waiting."}

  - name: a worker finds a gap and a new topic before its first scrape, and again two hours later
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="streampz", instance="a"}', values: 0x200}
      - {series: 'streampz_lost_messages_total{job="streampz", instance="a"}', values: 60x120 80x79}
      - {series: 'streampz_recreated_topics_total{job="streampz", instance="a"}', values: 1x120 2x79}
    alert_rule_test:
      - alertname: StreampzInputLost
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: streampz}
            exp_annotations: {summary: Kafka deleted about 60 messages before they were read.}
      - alertname: StreampzTopicRecreated
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: An input topic was deleted and created again.}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname!="StreampzDown"})', eval_time: 100m, exp_samples: []}
      - {expr: 'count(ALERTS{alertname!="StreampzDown"})', eval_time: 125m, exp_samples: [{labels: "{}", value: 2}]}
      - {expr: 'count(ALERTS{alertname!="StreampzDown"})', eval_time: 190m, exp_samples: []}

  - name: messages cannot be read
    interval: 1m
    input_series:
      - {series: 'streampz_messages_total{job="streampz"}', values: 0+1000x20}
      - {series: 'streampz_dead_letters_total{job="streampz", reason="one"}', values: 0+900x20}
      - {series: 'streampz_dead_letters_total{job="streampz", reason="other"}', values: 0+50x20}
      - {series: 'streampz_format_mismatch{job="streampz"}', values: 1x20}
    alert_rule_test:
      - alertname: StreampzDeadLetters
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: 95% of messages are going to the dead-letter topic.}
      - alertname: StreampzWrongFormat
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: streampz}
            exp_annotations: {summary: Almost no message can be read.}

  - name: the registry fails for half an hour, then recovers
    interval: 1m
    input_series:
      - {series: 'streampz_model_stale{job="streampz"}', values: 1x30 0x30}
    alert_rule_test:
      - alertname: StreampzModelStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: "Workers cannot load their channel's model, and are serving an earlier one."}
      - {alertname: StreampzModelStale, eval_time: 45m, exp_alerts: []}

  - name: the stream drifts, and a worker with no figures does not hide it
    interval: 5m
    input_series:
      - {series: 'streampz_drift_cell_distance{job="streampz", instance="a"}', values: NaN NaN NaN NaN NaN NaN NaN NaN}
      - {series: 'streampz_drift_cell_distance{job="streampz", instance="b"}', values: 0.5x7}
      - {series: 'streampz_drift_outside_share{job="streampz"}', values: 0.25x7}
      - {series: 'streampz_drift_p_outlier{job="streampz"}', values: 0.08x7}
    alert_rule_test:
      - {alertname: StreampzDriftCells, eval_time: 25m, exp_alerts: []}
      - alertname: StreampzDriftCells
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: 50% of the stream lies in other cells than the training set does.}
      - alertname: StreampzDriftOutside
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: An extra 25% of galaxies lie outside the training set.}
      - alertname: StreampzDriftOutliers
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: An extra 8% of galaxies are expected to be outliers.}

  - name: one band is too bright, and the others are as expected
    interval: 5m
    input_series:
      - {series: 'streampz_band_offset_magnitudes{job="streampz", band="g"}', values: 0.01x7}
      - {series: 'streampz_band_offset_magnitudes{job="streampz", band="r"}', values: -0.05x7}
    alert_rule_test:
      - alertname: StreampzBandOffset
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz, band: r}
            exp_annotations: {summary: Band r is offset by 0.05 mag from what the model expects.}

  - name: a tenth of the alerts have no host for three hours, and then six tenths
    interval: 1m
    input_series:
      - {series: 'streampz_galaxies_total{job="streampz"}', values: 0+1000x240}
      - {series: 'streampz_flags_total{job="streampz", flag="no_host"}', values: 0+100x180 18600+600x59}
    alert_rule_test:
      - {alertname: StreampzHostlessJump, eval_time: 180m, exp_alerts: []}
      - alertname: StreampzHostlessJump
        eval_time: 195m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: An extra 50% of alerts have no host.}

  - name: a share without a host that is always high, or that jumps among a few alerts, is no news
    interval: 1m
    input_series:
      - {series: 'streampz_galaxies_total{job="streampz"}', values: 0+1000x120 120001+1x59}
      - {series: 'streampz_flags_total{job="streampz", flag="no_host"}', values: 0+600x120 72001+1x59}
    alert_rule_test:
      - {alertname: StreampzHostlessJump, eval_time: 120m, exp_alerts: []}
      - {alertname: StreampzHostlessJump, eval_time: 170m, exp_alerts: []}

  - name: a new host index is refused
    interval: 5m
    input_series:
      - {series: 'streampz_host_index_stale{job="streampz"}', values: 0 1x4}
    alert_rule_test:
      - {alertname: StreampzHostIndexStale, eval_time: 10m, exp_alerts: []}
      - alertname: StreampzHostIndexStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: streampz}
            exp_annotations: {summary: "Workers cannot take up their host index, and are serving an earlier one."}
