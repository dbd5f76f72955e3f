# runtime-extension-components.yaml: the default, with variables that only clusterctl fills in.
sortOptions:
  order: fifo

resources:
  - ../default

patches:
  - path: variables.yaml
