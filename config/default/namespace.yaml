apiVersion: v1
kind: Namespace
metadata:
  name: capi-inplace-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
