groups:
  - name: thinktap-alerts
    rules:
      # The rise must be large, and also three standard errors, since few turns give a noisy share.
      - alert: ThinktapFlagRateUp
        expr: |
          instance_model:thinktap_flagged_turns:ratio1h
            > instance_model:thinktap_flagged_turns:baseline_ratio + clamp_min(3 * sqrt(
                instance_model:thinktap_flagged_turns:baseline_ratio
                * (1 - instance_model:thinktap_flagged_turns:baseline_ratio)
                / instance_model:thinktap_turns:increase1h
              ), 0.1)
          and instance_model:thinktap_turns:increase1h >= 20
          and instance_model:thinktap_turns:baseline >= 50
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} had {{ $value | humanizePercentage }} of its turns flagged in the last hour, far more than usual."

      - alert: ThinktapRepliesCutOff
        expr: |
          instance_model_flag:thinktap_flags:ratio1h{flag="cut_off"} > 0.15
          and on (instance, model) instance_model:thinktap_turns:increase1h >= 20
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.model }} was cut off in {{ $value | humanizePercentage }} of its turns in the last hour. Check the token limit and the context size."

      - alert: ThinktapUpstreamDown
        expr: thinktap_upstream_up == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The model server {{ $labels.upstream }} does not answer {{ $labels.instance }}."

      # Retries lose nothing, and matter only while they go on. The other reasons are lost writes.
      - alert: ThinktapRecordingFailing
        expr: |
          sum by (instance) (increase(thinktap_recording_failures_total{reason="retry"}[2m])) > 0
          or sum by (instance) (increase(thinktap_recording_failures_total{reason!="retry"}[1h])) >= 10
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is failing to store turns. Check its disk and its log."

      # The others go quiet when there are no metrics.
      - alert: ThinktapDown
        expr: up{job="thinktap"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: thinktap is down, or the token is wrong."
