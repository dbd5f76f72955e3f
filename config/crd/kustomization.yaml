resources:
  - bases/inplace.cluster.x-k8s.io_clusterupgrades.yaml
  - bases/inplace.cluster.x-k8s.io_hookruns.yaml
  - bases/inplace.cluster.x-k8s.io_machineupgrades.yaml
  - bases/inplace.cluster.x-k8s.io_pinnedpolicies.yaml
  - bases/inplace.cluster.x-k8s.io_releasecatalogs.yaml
  - bases/inplace.cluster.x-k8s.io_upgradepolicies.yaml
