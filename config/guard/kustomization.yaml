resources:
  - guard.yaml
  - versions.yaml
