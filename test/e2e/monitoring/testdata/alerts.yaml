# For `promtool test rules`, beside the spec of config/prometheus/rules.yaml. Time begins at 0, and a sample is a minute.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: A stall fires after 15 minutes, outlasts a change of manager, and ends
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_stalled_since_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", reason="DrainBlocked", pod="a"}'
        values: 60x20 stale
      - series: 'capi_inplace_cluster_stalled_since_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", reason="DrainBlocked", pod="b"}'
        values: _x23 60x7 stale
    alert_rule_test:
      - {alertname: InPlaceUpgradeStalled, eval_time: 16m}
      - alertname: InPlaceUpgradeStalled
        eval_time: 17m
        exp_alerts: &InPlaceUpgradeStalled
          - exp_labels: {cluster_namespace: edge, cluster_name: prod, reason: DrainBlocked, severity: warning}
            exp_annotations:
              summary: An in-place upgrade needs a person.
              description: The upgrade of Cluster edge/prod has been stalled for over 15 minutes, now with DrainBlocked.
              runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#an-upgrade-has-stalled
      - {alertname: InPlaceUpgradeStalled, eval_time: 22m, exp_alerts: *InPlaceUpgradeStalled}
      - {alertname: InPlaceUpgradeStalled, eval_time: 23m, exp_alerts: *InPlaceUpgradeStalled}
      - {alertname: InPlaceUpgradeStalled, eval_time: 30m, exp_alerts: *InPlaceUpgradeStalled}
      - {alertname: InPlaceUpgradeStalled, eval_time: 34m}

  - name: A stall that ends just in time never fires
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_stalled_since_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", reason="HostUnreachable", pod="a"}'
        values: 0x14 stale
    alert_rule_test:
      - {alertname: InPlaceUpgradeStalled, eval_time: 15m}
      - {alertname: InPlaceUpgradeStalled, eval_time: 16m}
      - {alertname: InPlaceUpgradeStalled, eval_time: 17m}
      - {alertname: InPlaceUpgradeStalled, eval_time: 18m}

  - name: A hold fires after an hour, and ends
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_held_since_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", role="ControlPlane", pod="a"}'
        values: 0x70 stale
    alert_rule_test:
      - {alertname: InPlaceClusterHeldTooLong, eval_time: 60m}
      - alertname: InPlaceClusterHeldTooLong
        eval_time: 61m
        exp_alerts: &InPlaceClusterHeldTooLong
          - exp_labels: {cluster_namespace: edge, cluster_name: prod, role: ControlPlane, severity: critical}
            exp_annotations:
              summary: Cluster API can neither heal nor scale a Cluster.
              description: Cluster edge/prod has been held for over an hour, for a pool with the role ControlPlane.
              runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#a-cluster-is-held-too-long
      - {alertname: InPlaceClusterHeldTooLong, eval_time: 70m, exp_alerts: *InPlaceClusterHeldTooLong}
      - {alertname: InPlaceClusterHeldTooLong, eval_time: 74m}

  - name: Holds in a row are not one
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_held_since_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", role="ControlPlane", pod="a"}'
        values: 0x39 2400x39 stale
    alert_rule_test:
      - {alertname: InPlaceClusterHeldTooLong, eval_time: 61m}
      - {alertname: InPlaceClusterHeldTooLong, eval_time: 79m}

  - name: The very first rollback fires at once, and for an hour
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_last_rollback_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", reason="Unhealthy", pod="a"}'
        values: _x5 290x100
    alert_rule_test:
      - {alertname: InPlaceNodeRolledBack, eval_time: 4m}
      - alertname: InPlaceNodeRolledBack
        eval_time: 5m
        exp_alerts: &InPlaceNodeRolledBack
          - exp_labels: {cluster_namespace: edge, cluster_name: prod, reason: Unhealthy, severity: warning}
            exp_annotations:
              summary: A node was rolled back.
              description: A node of Cluster edge/prod was rolled back in the last hour, with Unhealthy.
              runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#a-node-was-rolled-back
      - {alertname: InPlaceNodeRolledBack, eval_time: 64m, exp_alerts: *InPlaceNodeRolledBack}
      - {alertname: InPlaceNodeRolledBack, eval_time: 65m}

  - name: It keeps firing if the next manager does not know of it
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_last_rollback_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", reason="Unhealthy", pod="a"}'
        values: _x5 290 stale
    alert_rule_test:
      - {alertname: InPlaceNodeRolledBack, eval_time: 64m, exp_alerts: *InPlaceNodeRolledBack}
      - {alertname: InPlaceNodeRolledBack, eval_time: 65m}

  - name: An old rollback that a new manager recalls does not fire
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_last_rollback_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", reason="Unhealthy", pod="b"}'
        values: _x120 290x10
    alert_rule_test:
      - {alertname: InPlaceNodeRolledBack, eval_time: 120m}
      - {alertname: InPlaceNodeRolledBack, eval_time: 125m}

  - name: Certificates fire 14 days ahead, until they are renewed
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_certificate_expiration_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", type="Leaf", pod="a"}'
        values: 1210200x20 31536000x10
      - series: 'capi_inplace_cluster_certificate_expiration_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", type="Authority", pod="a"}'
        values: 315360000x30
    alert_rule_test:
      - {alertname: InPlaceCertificatesDue, eval_time: 10m}
      - alertname: InPlaceCertificatesDue
        eval_time: 11m
        exp_alerts: &InPlaceCertificatesDue
          - exp_labels: {cluster_namespace: edge, cluster_name: prod, severity: warning}
            exp_annotations:
              summary: A control plane's certificates are about to expire.
              description: A certificate of Cluster edge/prod expires within 14 days, or has expired.
              runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#certificates-are-due
      - {alertname: InPlaceCertificatesDue, eval_time: 20m, exp_alerts: *InPlaceCertificatesDue}
      - {alertname: InPlaceCertificatesDue, eval_time: 24m}
      - {alertname: InPlaceCertificateAuthorityDue, eval_time: 20m}

  - name: Expired ones keep firing
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_certificate_expiration_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", type="Leaf", pod="a"}'
        values: 60x10
    alert_rule_test:
      - {alertname: InPlaceCertificatesDue, eval_time: 10m, exp_alerts: *InPlaceCertificatesDue}
      - {alertname: InPlaceCertificateAuthorityDue, eval_time: 10m}

  - name: A CA fires 90 days ahead
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_certificate_expiration_timestamp_seconds{cluster_namespace="edge", cluster_name="prod", type="Authority", pod="a"}'
        values: 7776600x20
    alert_rule_test:
      - {alertname: InPlaceCertificateAuthorityDue, eval_time: 10m}
      - alertname: InPlaceCertificateAuthorityDue
        eval_time: 11m
        exp_alerts: &InPlaceCertificateAuthorityDue
          - exp_labels: {cluster_namespace: edge, cluster_name: prod, severity: warning}
            exp_annotations:
              summary: A control plane's CA is about to expire.
              description: A CA of Cluster edge/prod expires within 90 days, or has expired.
              runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#certificates-are-due
      - {alertname: InPlaceCertificatesDue, eval_time: 11m}

  - name: A change of manager does not fire, and 10 minutes without one do
    interval: 1m
    input_series:
      - series: 'capi_inplace_cluster_upgrades{phase="Stalled", pod="a"}'
        values: 0x5 stale
      - series: 'capi_inplace_cluster_upgrades{phase="Stalled", pod="b"}'
        values: _x9 0x10 stale
    alert_rule_test:
      - {alertname: InPlaceManagerAbsent, eval_time: 8m}
      - {alertname: InPlaceManagerAbsent, eval_time: 19m}
      - {alertname: InPlaceManagerAbsent, eval_time: 29m}
      - alertname: InPlaceManagerAbsent
        eval_time: 30m
        exp_alerts: &InPlaceManagerAbsent
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No in-place manager reports.
              description: No leading manager has been scraped for 10 minutes. A held Cluster stays paused, and the other alerts cannot fire.
              runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#no-manager-reports
