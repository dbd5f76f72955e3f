# The endpoint's certificate is self-signed and cannot be verified. So Prometheus does not send its own token there,
# but one that is good for nothing except reading metrics.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capi-inplace-metrics-reader
  namespace: capi-inplace-system
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: capi-inplace-metrics-reader
  namespace: capi-inplace-system
  annotations:
    kubernetes.io/service-account.name: capi-inplace-metrics-reader
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capi-inplace-system-metrics-reader
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capi-inplace-system-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: capi-inplace-system-metrics-reader
subjects:
  - kind: ServiceAccount
    name: capi-inplace-metrics-reader
    namespace: capi-inplace-system
