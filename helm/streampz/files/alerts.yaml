# docs/runbook.md says what to do on each alert. The chart narrows job="streampz" to its own release,
# and can replace the number at the end of an expression.
groups:
  - name: streampz
    rules:
      - alert: StreampzDown
        expr: absent(streampz_ready{job="streampz"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is ready.

      - alert: StreampzRestarting
        expr: changes(process_start_time_seconds{job="streampz"}[30m]) > 2
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour."

      # Seconds of work, so that one threshold suits single alerts and batches alike.
      - alert: StreampzLagging
        expr: >-
          sum by (job) (streampz_lag_messages{job="streampz"})
          / (sum by (job) (rate(streampz_messages_total{job="streampz"}[5m])) > 0) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The backlog is {{ $value | humanizeDuration }} of work."

      - alert: StreampzStalled
        expr: >-
          sum by (job, instance) (streampz_lag_messages{job="streampz"}) > 0
          and sum by (job, instance) (rate(streampz_messages_total{job="streampz"}[5m])) == 0
          or max by (job, instance) (streampz_paused{job="streampz"}) == 1
          or time() - max by (job, instance) (streampz_last_progress_timestamp_seconds{job="streampz"}) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not getting through its messages."

      # By the brokers' own offsets, so it needs no knowledge of the cause.
      - alert: StreampzNothingCommitted
        expr: max by (job) (streampz_backlog_stalled_seconds{job="streampz"}) > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Input has waited for {{ $value | humanizeDuration }}, and nothing has been committed."

      # The alert above is blind then, and a leader that cannot be asked cannot be read either.
      - alert: StreampzBacklogUnknown
        expr: >-
          count by (job) (streampz_ready{job="streampz"} == 1)
          unless count by (job) (streampz_backlog_messages{job="streampz"} >= 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers are ready, but none can tell how much input is waiting.

      # These two are often counted before a new worker's first scrape, which increase() alone would miss.
      - alert: StreampzInputLost
        expr: >-
          sum by (job) (streampz_lost_messages_total{job="streampz"}
          and time() - process_start_time_seconds{job="streampz"} < 3600
          or increase(streampz_lost_messages_total{job="streampz"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted about {{ $value | humanize }} messages before they were read."

      - alert: StreampzTopicRecreated
        expr: >-
          max by (job) (streampz_recreated_topics_total{job="streampz"}
          and time() - process_start_time_seconds{job="streampz"} < 3600
          or increase(streampz_recreated_topics_total{job="streampz"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: An input topic was deleted and created again.

      - alert: StreampzDeadLetters
        expr: >-
          sum by (job) (rate(streampz_dead_letters_total{job="streampz"}[10m]))
          / sum by (job) (rate(streampz_messages_total{job="streampz"}[10m])) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of messages are going to the dead-letter topic."

      - alert: StreampzWrongFormat
        expr: max by (job) (streampz_format_mismatch{job="streampz"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Almost no message can be read.

      - alert: StreampzModelStale
        expr: max by (job) (streampz_model_stale{job="streampz"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers cannot load their channel's model, and are serving an earlier one.

      - alert: StreampzHostIndexStale
        expr: max by (job) (streampz_host_index_stale{job="streampz"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers cannot take up their host index, and are serving an earlier one.

      # Against the day before, since every stream has a share of its own. A few alerts say nothing of a share.
      - alert: StreampzHostlessJump
        expr: >-
          sum by (job) (increase(streampz_flags_total{job="streampz", flag="no_host"}[15m]))
          / (sum by (job) (increase(streampz_galaxies_total{job="streampz"}[15m])) >= 100)
          - sum by (job) (increase(streampz_flags_total{job="streampz", flag="no_host"}[1d] offset 15m))
          / (sum by (job) (increase(streampz_galaxies_total{job="streampz"}[1d] offset 15m)) >= 100) > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "An extra {{ $value | humanizePercentage }} of alerts have no host."

      - alert: StreampzDriftCells
        expr: max by (job) (streampz_drift_cell_distance{job="streampz"}) > 0.3
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the stream lies in other cells than the training set does."

      - alert: StreampzDriftOutside
        expr: max by (job) (streampz_drift_outside_share{job="streampz"}) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "An extra {{ $value | humanizePercentage }} of galaxies lie outside the training set."

      - alert: StreampzDriftOutliers
        expr: max by (job) (streampz_drift_p_outlier{job="streampz"}) > 0.05
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "An extra {{ $value | humanizePercentage }} of galaxies are expected to be outliers."

      - alert: StreampzBandOffset
        expr: max by (job, band) (abs(streampz_band_offset_magnitudes{job="streampz"})) > 0.03
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Band {{ $labels.band }} is offset by {{ $value }} mag from what the model expects."
