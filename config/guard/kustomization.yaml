resources:
  - guard.yaml
