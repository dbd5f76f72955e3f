//go:build e2e && e2efull

package equivalence

import (
	"context"
	stderrors "errors"
	"log"
	"os"
	"time"

	"github.com/pkg/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// restTimeout is how long a cluster may take to come to rest, once it is created or its upgrade has succeeded.
const restTimeout = 5 * time.Minute

// clusterCopy is the copy of a cluster that one method upgrades. The copies differ in their namespace, and share
// their name and those of their nodes.
type clusterCopy struct {
	*lab.Cluster
	method inplacev1.Method

	original lab.Snapshot
	nodes    []string
	identity identity

	// before and after are from either side of the last hop, which began at hopStart.
	before, after observation
	hopStart      time.Time
}

func (c *clusterCopy) create(ctx context.Context, spec lab.ClusterSpec) (err error) {
	customise := spec.Edit
	spec.Edit = func(o *lab.Objects) {
		o.Policy.Spec.ControlPlane.Method = c.method
		if customise != nil {
			customise(o)
		}
	}
	if c.Cluster, err = theLab.CreateCluster(ctx, spec); err != nil {
		return err
	}
	if c.original, err = c.Snapshot(ctx); err != nil {
		return err
	}
	if err := c.identify(ctx); err != nil {
		return err
	}
	return c.observeAt(ctx, spec.Version)
}

func (c *clusterCopy) identify(ctx context.Context) error {
	cluster := &clusterv1.Cluster{}
	if err := theLab.Client.Get(ctx, c.Key(""), cluster); err != nil {
		return errors.Wrapf(err, "reading Cluster %s", c.Key(""))
	}
	c.identity = identity{c.Namespace: "namespace", cluster.Spec.ControlPlaneEndpoint.String(): "balancer"}
	for _, node := range c.original.OfKind("Node") {
		machine, err := c.MachineOf(ctx, node.Name)
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, node.Name)
		c.identity[machine.Name] = "Machine of " + node.Name
		c.identity[machine.Spec.ProviderID] = "provider ID of " + node.Name
		c.identity[machine.Status.Addresses[0].Address] = "address-of-" + node.Name
	}
	return nil
}

func (c *clusterCopy) upgrade(ctx context.Context, version string) error {
	defer c.keepNodeLogs(version)
	c.hopStart = time.Now()
	if err := c.RequestUpgrade(ctx, version); err != nil {
		return err
	}
	if err := c.WaitForUpgrade(ctx, version, c.logf); err != nil {
		return err
	}
	c.logf("Took %s to %s", time.Since(c.hopStart).Round(time.Second), version)
	return c.observeAt(ctx, version)
}

// observeAt waits until the cluster rests at a version, and observes it once.
func (c *clusterCopy) observeAt(ctx context.Context, version string) error {
	ctx, cancel := context.WithTimeout(ctx, restTimeout)
	defer cancel()
	err := theLab.Eventually(ctx, func(ctx context.Context) error {
		return stderrors.Join(c.CheckUpgraded(ctx, c.original, version), c.checkAtRest(ctx))
	})
	if err != nil {
		return err
	}
	o := newObservation()
	problems := []error{c.observeObjects(ctx, o)}
	for _, node := range c.nodes {
		problems = append(problems, c.CheckInstalled(ctx, node, version), c.CheckRunning(ctx, node, version), c.observeNode(ctx, o, node))
	}
	o.state = c.identity.removeFrom(o.state)
	c.before, c.after = c.after, o
	return stderrors.Join(problems...)
}

// keepNodeLogs puts what explains a failure among the lab's logs, which outlive the nodes.
func (c *clusterCopy) keepNodeLogs(version string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, node := range c.nodes {
		// A node may lack some of the files.
		logs, _ := c.Exec(ctx, node, "sh", "-c", "tail --lines=1000 "+wire.StateDir+"/jobs/*/log; tail --lines=40 /var/log/pods/*/*/*.log")
		_ = os.WriteFile(theLab.Dir.Log(c.Namespace+"_"+node+"."+version+".agent"), []byte(logs), 0o600)
	}
}

// logf shows at once and with the time, so that it can be laid beside the nodes' logs.
func (c *clusterCopy) logf(format string, args ...any) {
	log.Printf("%-10s "+format, append([]any{c.method}, args...)...)
}
