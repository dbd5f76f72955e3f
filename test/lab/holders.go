package lab

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/node"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/probe"
)

const holderInterval = 25 * time.Millisecond

// Tenure is a time in which the same nodes were seen to hold a virtual IP: one, or in a failover none or two.
type Tenure struct {
	Holders []string
	probe.Span
}

func (t Tenure) String() string { return fmt.Sprintf("%s %v", t.Span, t.Holders) }

// VirtualIPHolders returns those of the nodes that have the cluster's virtual IP on their interface.
func (c *Cluster) VirtualIPHolders(nodes ...string) (holders []string, err error) {
	address, err := netip.ParseAddr(c.Created.LabCluster.Spec.ControlPlaneEndpoint.Host)
	if err != nil {
		return nil, errors.Wrapf(err, "reading the endpoint of Cluster %s", c.Key(""))
	}
	for _, name := range nodes {
		holds, err := node.Holds(c.lab.Dir.Nodes(), c.nodeID(name), address)
		if err != nil {
			return nil, err
		}
		if holds {
			holders = append(holders, name)
		}
	}
	return holders, nil
}

// FollowVirtualIP looks at the nodes forty times a second, until ctx ends or stop is called.
func (c *Cluster) FollowVirtualIP(ctx context.Context, nodes ...string) (stop func() ([]Tenure, error)) {
	ctx, cancel := context.WithCancel(ctx)
	var tenures []Tenure
	ended := make(chan error, 1)
	go func() {
		defer close(ended)
		for ticks := time.Tick(holderInterval); ctx.Err() == nil; <-ticks {
			before := time.Now()
			holders, err := c.VirtualIPHolders(nodes...)
			if err != nil {
				ended <- err
				return
			}
			// The reading happened at some time between the two, and a tenure claims only what is certain.
			if last := len(tenures) - 1; last >= 0 && slices.Equal(tenures[last].Holders, holders) {
				tenures[last].End = before
			} else {
				after := time.Now()
				tenures = append(tenures, Tenure{Holders: holders, Span: probe.Span{Start: after, End: after}})
			}
		}
	}()
	return func() ([]Tenure, error) {
		cancel()
		err := <-ended
		return tenures, err
	}
}
