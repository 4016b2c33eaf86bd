# Run with: promtool test rules alerts.test.yml
rule_files: [rules.yml, alerts.yml]
evaluation_interval: 1m
group_eval_order: [thinktap-flag-rates, thinktap-alerts]

tests:
  - name: shares add up agents, survive a restart, and are absent without turns
    interval: 10m
    input_series:
      - { series: 'thinktap_turns_total{instance="a",model="m",agent="x"}', values: 0+6x3 6+6x3 }
      - { series: 'thinktap_turns_total{instance="a",model="m",agent="y"}', values: 0+2x3 2+2x3 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="m",agent="x"}', values: 0+4x3 4+4x3 }
      - { series: 'thinktap_flags_total{instance="a",model="m",agent="x",flag="looped"}', values: 0+2x3 2+2x3 }
      - { series: 'thinktap_turns_total{instance="a",model="idle"}', values: 5+0x7 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="idle"}', values: 1+0x7 }
    promql_expr_test:
      - expr: instance_model:thinktap_flagged_turns:ratio1h * 100
        eval_time: 70m
        exp_samples: [{ labels: '{instance="a",model="m"}', value: 50 }]
      - expr: instance_model_flag:thinktap_flags:ratio1h * 100
        eval_time: 70m
        exp_samples: [{ labels: '{instance="a",model="m",flag="looped"}', value: 25 }]

  - name: the flag rate is up only after a clear rise over a known baseline
    interval: 10m
    input_series:
      - { series: 'thinktap_turns_total{instance="a",model="rose"}', values: 0+10x20 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="rose"}', values: 0+1x12 17+5x7 }
      - { series: 'thinktap_turns_total{instance="a",model="always-high"}', values: 0+10x20 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="always-high"}', values: 0+6x20 }
      - { series: 'thinktap_turns_total{instance="a",model="within-noise"}', values: 0+6x20 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="within-noise"}', values: 0+2x12 27+3x7 }
      - { series: 'thinktap_turns_total{instance="a",model="small-rise"}', values: 0+1000x20 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="small-rise"}', values: 0+100x12 1350+150x7 }
      - { series: 'thinktap_turns_total{instance="a",model="handful"}', values: 0+10x10 101+1x9 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="handful"}', values: 0+0x10 1+1x9 }
      - { series: 'thinktap_turns_total{instance="a",model="short-baseline"}', values: 0+1x12 22+10x7 }
      - { series: 'thinktap_flagged_turns_total{instance="a",model="short-baseline"}', values: 0+0x12 10+10x7 }
    alert_rule_test:
      - { alertname: ThinktapFlagRateUp, eval_time: 2h, exp_alerts: [] }
      - alertname: ThinktapFlagRateUp
        eval_time: 3h
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, model: rose }
            exp_annotations:
              summary: rose had 50% of its turns flagged in the last hour, far more than usual.

  - name: cut-offs count over 15%, and not among a handful of turns
    interval: 10m
    input_series:
      - { series: 'thinktap_turns_total{instance="a",model="over"}', values: 0+25x7 }
      - { series: 'thinktap_flags_total{instance="a",model="over",flag="cut_off"}', values: 0+4x7 }
      - { series: 'thinktap_turns_total{instance="a",model="under"}', values: 0+50x7 }
      - { series: 'thinktap_flags_total{instance="a",model="under",flag="cut_off"}', values: 0+7x7 }
      - { series: 'thinktap_flags_total{instance="a",model="under",flag="guessed"}', values: 0+30x7 }
      - { series: 'thinktap_turns_total{instance="a",model="handful"}', values: 0+1x7 }
      - { series: 'thinktap_flags_total{instance="a",model="handful",flag="cut_off"}', values: 0+1x7 }
    alert_rule_test:
      - alertname: ThinktapRepliesCutOff
        eval_time: 70m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, model: over, flag: cut_off }
            exp_annotations:
              summary: over was cut off in 16% of its turns in the last hour. Check the token limit and the context size.

  - name: a restart is not an outage
    interval: 1m
    input_series:
      - { series: 'thinktap_upstream_up{instance="a",upstream="default"}', values: 1+0x6 0 0 1 }
      - { series: 'thinktap_upstream_up{instance="a",upstream="studio"}', values: 1 0+0x8 }
      - { series: 'up{job="thinktap",instance="a"}', values: 1+0x6 0 0 1 }
      - { series: 'up{job="thinktap",instance="b"}', values: 1 0+0x8 }
      - { series: 'up{job="other",instance="c"}', values: 0+0x9 }
    alert_rule_test:
      - alertname: ThinktapUpstreamDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a, upstream: studio }
            exp_annotations:
              summary: The model server studio does not answer a.
      - alertname: ThinktapDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, job: thinktap, instance: b }
            exp_annotations:
              summary: "b cannot be scraped: thinktap is down, or the token is wrong."

  - name: recording fails when retries go on or many writes are lost
    interval: 1m
    input_series:
      - { series: 'thinktap_recording_failures_total{instance="disk-full",reason="retry"}', values: 0+60x15 }
      - { series: 'thinktap_recording_failures_total{instance="losing",reason="error"}', values: 0+2x15 }
      - { series: 'thinktap_recording_failures_total{instance="brief-lock",reason="retry"}', values: 0+0x3 30+0x11 }
      - { series: 'thinktap_recording_failures_total{instance="handful",reason="error"}', values: 0+1x5 5+0x9 }
    alert_rule_test:
      - alertname: ThinktapRecordingFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, instance: disk-full }
            exp_annotations:
              summary: disk-full is failing to store turns. Check its disk and its log.
          - exp_labels: { severity: critical, instance: losing }
            exp_annotations:
              summary: losing is failing to store turns. Check its disk and its log.
