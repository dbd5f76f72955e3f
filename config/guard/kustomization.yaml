resources:
  - guard.yaml
  - versions.yaml
  - secrets.yaml
