# The alerts go by timestamps, and not by "for", so that a new manager's pod does not restart their clocks. Each looks
# back a little and drops the pod's labels, so that it keeps firing while one manager takes over from another.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: capi-inplace
  namespace: capi-inplace-system
spec:
  groups:
    - name: capi-inplace
      rules:
        - alert: InPlaceUpgradeStalled
          expr: |
            max by (cluster_namespace, cluster_name, reason) (
              max_over_time((time() - capi_inplace_cluster_stalled_since_timestamp_seconds)[3m:30s])
            ) > 15 * 60
          labels:
            severity: warning
          annotations:
            summary: An in-place upgrade needs a person.
            description: The upgrade of Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has been stalled for over 15 minutes, now with {{ $labels.reason }}.
            runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#an-upgrade-has-stalled

        - alert: InPlaceClusterHeldTooLong
          expr: |
            max by (cluster_namespace, cluster_name, role) (
              max_over_time((time() - capi_inplace_cluster_held_since_timestamp_seconds)[3m:30s])
            ) > 60 * 60
          labels:
            severity: critical
          annotations:
            summary: Cluster API can neither heal nor scale a Cluster.
            description: Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} has been held for over an hour, for a pool with the role {{ $labels.role }}.
            runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#a-cluster-is-held-too-long

        # Not the counter's increase, which names no Cluster and misses a rollback before a new pod's first scrape.
        - alert: InPlaceNodeRolledBack
          expr: |
            time() - max by (cluster_namespace, cluster_name, reason) (
              max_over_time(capi_inplace_cluster_last_rollback_timestamp_seconds[1h])
            ) < 60 * 60
          labels:
            severity: warning
          annotations:
            summary: A node was rolled back.
            description: A node of Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} was rolled back in the last hour, with {{ $labels.reason }}.
            runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#a-node-was-rolled-back

        # By default they are renewed 30 days ahead, so two weekly windows have passed by now.
        - alert: InPlaceCertificatesDue
          expr: |
            min by (cluster_namespace, cluster_name) (
              min_over_time(capi_inplace_cluster_certificate_expiration_timestamp_seconds{type="Leaf"}[3m])
            ) - time() < 14 * 24 * 60 * 60
          labels:
            severity: warning
          annotations:
            summary: A control plane's certificates are about to expire.
            description: A certificate of Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} expires within 14 days, or has expired.
            runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#certificates-are-due

        - alert: InPlaceCertificateAuthorityDue
          expr: |
            min by (cluster_namespace, cluster_name) (
              min_over_time(capi_inplace_cluster_certificate_expiration_timestamp_seconds{type="Authority"}[3m])
            ) - time() < 90 * 24 * 60 * 60
          labels:
            severity: warning
          annotations:
            summary: A control plane's CA is about to expire.
            description: A CA of Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster_name }} expires within 90 days, or has expired.
            runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#certificates-are-due

        - alert: InPlaceManagerAbsent
          expr: absent(capi_inplace_cluster_upgrades)
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: No in-place manager reports.
            description: No leading manager has been scraped for 10 minutes. A held Cluster stays paused, and the other alerts cannot fire.
            runbook_url: https://github.com/cluster-api-inplace/cluster-api-inplace/blob/main/docs/recovery.md#no-manager-reports
