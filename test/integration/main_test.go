// Package integration tests the manager, under its shipped RBAC, against a real API server and Cluster API's
// real controllers. Only the nodes are simulated.
package integration

import (
	"flag"
	"testing"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var rig *lab.Lab

func TestMain(m *testing.M) {
	// The tests often wait, so more of them can run at once than there are cores. Yet more would only slow each down.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	if err := downloadProviders(); err != nil {
		panic(err)
	}
	older := flag.Bool("older-cluster-api", false, "Run Cluster API "+lab.OlderClusterAPI+".")
	flag.Parse()
	// The gate lets a ClusterClass have external patches.
	lab.Main(m, lab.Options{Simulated: true, OlderClusterAPI: *older, FeatureGates: []string{"RuntimeSDK"}}, func(l *lab.Lab) { rig = l })
}
