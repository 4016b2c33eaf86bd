# A window without turns has no share, so each divisor is filtered with "> 0".
groups:
  - name: thinktap-flag-rates
    rules:
      - record: instance_model:thinktap_turns:increase1h
        expr: sum by (instance, model) (increase(thinktap_turns_total[1h]))
      - record: instance_model:thinktap_flagged_turns:increase1h
        expr: sum by (instance, model) (increase(thinktap_flagged_turns_total[1h]))
      - record: instance_model_flag:thinktap_flags:increase1h
        expr: sum by (instance, model, flag) (increase(thinktap_flags_total[1h]))

      - record: instance_model:thinktap_flagged_turns:ratio1h
        expr: instance_model:thinktap_flagged_turns:increase1h / (instance_model:thinktap_turns:increase1h > 0)
      - record: instance_model_flag:thinktap_flags:ratio1h
        expr: |
          instance_model_flag:thinktap_flags:increase1h
            / on (instance, model) group_left () (instance_model:thinktap_turns:increase1h > 0)

      # The baseline is the last week without its last hour, so that a rise is not compared with itself.
      - record: instance_model:thinktap_turns:baseline
        expr: sum by (instance, model) (increase(thinktap_turns_total[7d] offset 1h))
      - record: instance_model:thinktap_flagged_turns:baseline_ratio
        expr: |
          sum by (instance, model) (increase(thinktap_flagged_turns_total[7d] offset 1h))
            / (instance_model:thinktap_turns:baseline > 0)
