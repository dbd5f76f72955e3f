package v1alpha1

// SavedStatusAnnotation, on a ClusterUpgrade or MachineUpgrade, is a bounded copy of its status, which clusterctl
// move would drop. It is there once the upgrade has ended, and on an unfinished ClusterUpgrade while that can be moved.
const SavedStatusAnnotation = "inplace.cluster.x-k8s.io/saved-status"
