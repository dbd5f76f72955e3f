apiVersion: v1
kind: Namespace
metadata:
  name: capi-inplace-system
