# The default, serving Cluster API's in-place hooks too. It needs cert-manager, and Cluster API's feature gates
# RuntimeSDK and InPlaceUpdates.
labels:
  - pairs:
      cluster.x-k8s.io/provider: runtime-extension-inplace

sortOptions:
  order: fifo

resources:
  - ../default
  - service.yaml
  - certificate.yaml
  - extensionconfig.yaml

patches:
  - path: manager.yaml
  # Added to the list, which a merge would replace.
  - target: {kind: Deployment, name: capi-inplace-manager}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --extension-addr=:9443
