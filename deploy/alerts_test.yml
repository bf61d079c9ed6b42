# promtool test rules deploy/alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: lag that lasts is one alert, although the state changes under it
    interval: 1m
    input_series:
      - series: accelproxy_replication_lag_seconds{instance="a"}
        values: 0 0 100+60x10
      - series: accelproxy_state{instance="a", state="running"}
        values: 1 1 1 1 stale
      - series: accelproxy_state{instance="a", state="lagging"}
        values: _ _ _ _ 1x8
    alert_rule_test:
      - {eval_time: 6m, alertname: AccelproxyLagging}
      - eval_time: 8m
        alertname: AccelproxyLagging
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The copy is behind the source
              description: Queries that need current data run on the source. accelproxy table shows which tables are behind.

  - name: a node that goes between down and failing alerts, and one that restarts does not
    interval: 1m
    input_series:
      - series: accelproxy_state{instance="a", state="down"}
        values: 1 stale 1 stale
      - series: accelproxy_state{instance="a", state="failing"}
        values: _ 1 stale 1
      - series: accelproxy_state{instance="b", state="down"}
        values: _ _ 1 stale
    alert_rule_test:
      - eval_time: 3m
        alertname: AccelproxyNotReplicating
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations:
              summary: The accelerator is down, or its replication has stopped
              description: accelproxy status says why, and what to do.
