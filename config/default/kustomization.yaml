resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../guard
