apiVersion: runtime.cluster.x-k8s.io/v1beta2
kind: ExtensionConfig
metadata:
  name: capi-inplace
  annotations:
    runtime.cluster.x-k8s.io/inject-ca-from-secret: capi-inplace-system/capi-inplace-extension-tls
spec:
  # Without a namespaceSelector it serves every Cluster.
  clientConfig:
    service:
      name: capi-inplace-extension
      namespace: capi-inplace-system
      port: 443
