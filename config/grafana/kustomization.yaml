# The dashboard as a ConfigMap, for a Grafana whose sidecar loads those with this label. See docs/monitoring.md.
namespace: capi-inplace-system

configMapGenerator:
  - name: capi-inplace-dashboard
    files: [capi-inplace.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
