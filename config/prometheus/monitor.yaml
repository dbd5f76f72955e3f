apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: capi-inplace
  namespace: capi-inplace-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: capi-inplace-metrics
  endpoints:
    - port: metrics
      path: /metrics
      scheme: https
      authorization:
        credentials:
          name: capi-inplace-metrics-reader
          key: token
      tlsConfig:
        # The manager makes a self-signed certificate at each start, as Cluster API's do.
        insecureSkipVerify: true
