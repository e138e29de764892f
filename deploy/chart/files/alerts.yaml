# A Prometheus rule file. Every statusd reports the same clusters, so replicas are never added up.
groups:
  - name: muster
    rules:
      - alert: MusterStatusdAbsent
        expr: absent(muster_staleness_seconds)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No statusd is running, or none is scraped."}
      - alert: MusterLauncherNotActing
        expr: absent(muster_acting{service="launcher"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No launcher acts, so nothing is launched, restarted or released."}
      - alert: MusterWatcherNotActing
        expr: absent(muster_acting{service="watcher"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No watcher acts, so changes of pods go unseen."}
      - alert: MusterKeeperFailing
        expr: absent(max(muster_keeper_failing) == 0)
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The keeper is failing or not scraped, so certificates may expire and new users wait. See its /readyz."}
      - alert: MusterStatusStale
        expr: max(muster_staleness_seconds) > 60
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "Statuses may be out of date. `muster status` gives the reason."}
      - alert: MusterCannotFollowLog
        expr: time() - min by (service) (muster_projection_confirmed_timestamp_seconds) > 120
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A {{ $labels.service }} cannot follow the log. Check NATS, and that service's /readyz."}
      - alert: MusterBehindLog
        expr: max by (service) (muster_projection_lag_events) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.service }} stays behind the log. It may be short of CPU, or an older release."}
      - alert: MusterLogFilling
        expr: max(muster_log_fullness_ratio) > 0.3
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The log is not being trimmed. Launches are refused once it is half full."}
      - alert: MusterSnapshotsStalled
        expr: max(changes(muster_snapshot_revision[30m])) == 0 and max(muster_projection_revision{service="statusd"}) > max(muster_snapshot_revision)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Events come, and statusd takes no snapshot. Its log says why."}
      - alert: MusterTransitionsPending
        expr: min(muster_transitions_pending) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Changes of state do not reach NATS subscribers."}
      - alert: MusterOrphanPods
        expr: max(muster_orphan_pods) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Pods with Muster's label belong to no known cluster. The launcher's log has their selector."}
      - alert: MusterLaunchesHeldUp
        expr: max by (cause) (muster_clusters{state="init", cause!~"none|scheduling_.*|quota_exceeded"}) >= 5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Five or more launches are held up by {{ $labels.cause }}."}
      - alert: MusterGangsLosingPods
        expr: max by (cause) (increase(muster_restarts_total{kind="loss"}[1h])) >= 5
        labels: {severity: warning}
        annotations: {summary: "Gangs have restarted five or more times in an hour after {{ $labels.cause }}."}
