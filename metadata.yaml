# For clusterctl: the Cluster API contract of each release series. Add a row before releasing a new minor.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
  - major: 0
    minor: 1
    contract: v1beta2
