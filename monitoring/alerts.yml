# Prometheus rules. Every host of a cluster publishes the same counts of the store, so these take their maximum.
groups:
  - name: qb
    rules:
      - alert: QbCoreFailed
        expr: qb_core_failed == 1
        for: 0m
        labels: {severity: critical}
        annotations: {summary: "A panic has stopped core {{ $labels.core }} of {{ $labels.instance }}."}
      - alert: QbCoreBlocked
        expr: qb_core_blocked == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "One handler keeps core {{ $labels.core }} of {{ $labels.instance }}. qb-top names it."}
      - alert: QbStoreFailing
        expr: qb_stores_failing > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot read or write its store. qb-top has the error."}
      - alert: QbEventsOverdue
        expr: max by (job, entities) (qb_events_oldest_due_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A stored event for {{ $labels.entities }} has been due for over a minute."}
      - alert: QbEventsSetAside
        expr: max by (job, entities) (qb_events_set_aside) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Stored events for {{ $labels.entities }} keep failing. `qb-store STORE stuck` lists them."}
      - alert: QbEventsUnhandled
        expr: max by (job, entities) (qb_events_unhandled) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The program has no handler for some stored events of {{ $labels.entities }}."}
      - alert: QbRunsStuck
        expr: max by (job, entities, status) (qb_runs{status=~"failing|paused"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Workflows of {{ $labels.entities }} are {{ $labels.status }}. `qb-store STORE stuck` has the step and the cause."}
      - alert: QbDeadLetters
        expr: sum by (job, instance) (rate(qb_dead_letters_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps sending events that no handler receives."}
      - alert: QbClusterWithoutHosts
        expr: max by (job, cluster) (qb_cluster_hosts) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The cluster {{ $labels.cluster }} has no host that stays."}
