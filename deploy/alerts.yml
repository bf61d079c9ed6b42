# Prometheus alert rules. Name this file under rule_files, and scrape /metrics as the job "accelproxy".
# Only the first two alerts mean that applications or the source are at risk. Under the others, reports run on the source.
groups:
  - name: accelproxy
    rules:
      - alert: AccelproxyUnreachable
        expr: up{job="accelproxy"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "accelproxy at {{ $labels.instance }} does not answer"
          description: Its clients may have no way to the database.

      # Half of the default --max-retained-wal. Lower it if that or max_slot_wal_keep_size is lower.
      - alert: AccelproxyRetainsWAL
        expr: accelproxy_replication_retained_wal_bytes > 8 * 2^30
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The slot holds {{ $value | humanize1024 }}B of WAL on the source"
          description: At the limit the slot is given up, and every table is copied again. accelproxy status says what holds it back.

      - alert: AccelproxyNotReplicating
        expr: max without (state) (accelproxy_state{state=~"down|failing"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The accelerator is down, or its replication has stopped
          description: accelproxy status says why, and what to do.

      - alert: AccelproxyLagging
        expr: accelproxy_replication_lag_seconds > 60 or max without (state) (accelproxy_state{state="lagging"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The copy is behind the source
          description: Queries that need current data run on the source. accelproxy table shows which tables are behind.

      - alert: AccelproxyLeftOff
        expr: max without (state) (accelproxy_state{state=~"off|paused"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Acceleration has been off, or replication paused, for an hour
          description: accelproxy acceleration on, or accelproxy replication resume, ends that.

      - alert: AccelproxyFailingBack
        expr: sum without (route, reason) (rate(accelproxy_query_duration_seconds_count{reason="failback"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Queries keep failing on the accelerator, and running on the source
          description: accelproxy query top lists them, and the log has the cause.

      - alert: AccelproxyQueueing
        expr: sum without (priority) (avg_over_time(accelproxy_queries_queued[5m])) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Queries are waiting for the accelerator
          description: Give it more cores, or lower the importance of batch work.
