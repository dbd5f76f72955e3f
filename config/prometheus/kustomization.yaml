# Optional, beside an installed manager. It needs the Prometheus Operator. See docs/monitoring.md.
labels:
  - pairs:
      app.kubernetes.io/name: capi-inplace-metrics

resources:
  - reader.yaml
  - service.yaml
  - monitor.yaml
  - rules.yaml
