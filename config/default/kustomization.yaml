# What `kubectl apply -k` and Tilt install. The release is ../clusterctl, which adds variables.
labels:
  - pairs:
      # Tilt takes the provider's type and name from this label, which clusterctl would add anyway.
      cluster.x-k8s.io/provider: runtime-extension-inplace
    includeTemplates: true

# Objects are created in this order, so that the manager never starts without its rights or its guard.
sortOptions:
  order: fifo

resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../guard
  - ../manager
