package lab

// In returns the cluster as it is seen after `clusterctl move` has taken its objects to that management cluster.
func (c *Cluster) In(management *Lab) *Cluster {
	moved := *c
	moved.lab = management
	return &moved
}

// MovedTo returns the cluster as it is seen after `clusterctl move` has taken its objects to another cluster of
// the lab, which may be itself. The lab's provider does not follow, so its nodes stay until the lab ends.
func (c *Cluster) MovedTo(management *Cluster) *Cluster {
	home, moved := *c.lab, *c
	home.Client, home.Config = management.Workload, management.WorkloadConfig
	moved.lab = &home
	return &moved
}
