//go:build e2e && e2efull

package faults

import (
	"context"
	"flag"
	"log"
	"os"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

const linkTimeout = 20 * time.Minute

var method = flag.String("faults.method", string(inplacev1.MethodOneRestart), "the method by which control planes are upgraded")

// chain is a cluster that goes through one fault after another.
type chain struct {
	*lab.Cluster
	t *testing.T

	// before is what must not be replaced.
	before lab.Snapshot
	writer *lab.Writer
}

// link is one subtest of a chain.
type link struct {
	*chain
	Gomega
	t   *testing.T
	ctx context.Context
}

// newChain takes a spec that lacks only its namespace and its version.
func newChain(t *testing.T, spec lab.ClusterSpec) *chain {
	t.Helper()
	t.Parallel()
	g := NewWithT(t)
	ctx, cancel := context.WithTimeout(t.Context(), linkTimeout)
	defer cancel()
	spec.Namespace, spec.Version = spec.Name, lab.OldVersion
	edit := spec.Edit
	spec.Edit = func(o *lab.Objects) {
		if o.Policy.Spec.ControlPlane.Method = inplacev1.Method(*method); edit != nil {
			edit(o)
		}
	}
	cluster, err := theLab.CreateCluster(ctx, spec)
	g.Expect(err).NotTo(HaveOccurred())
	c := &chain{Cluster: cluster, t: t, writer: cluster.StartWriter(t.Context())}
	c.before, err = cluster.Snapshot(ctx)
	g.Expect(err).NotTo(HaveOccurred())

	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
		defer cancel()
		g.Expect(cluster.Delete(ctx)).To(Succeed())
	})
	return c
}

// then runs the next link, and reads back every write that was acknowledged so far. Each link starts from where
// the last one left the cluster, so the chain ends with one that does not get through.
func (c *chain) then(name string, body func(*link)) {
	c.t.Helper()
	through := false
	c.t.Run(name, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), linkTimeout)
		defer cancel()
		l, start := &link{chain: c, Gomega: NewWithT(t), t: t, ctx: ctx}, time.Now()
		defer c.keepNodeLogs()
		l.logf("--- %s", name)
		body(l)
		l.must(c.writer.ReadBack(ctx))
		writes, gap := c.writer.Since(start)
		l.logf("--- Took %s, with %d writes acknowledged and at most %s between two", time.Since(start).Round(time.Second), writes, gap.Round(time.Second))
		through = true
	})
	if !through {
		c.t.FailNow()
	}
}

// keepNodeLogs puts what explains a failure among the lab's logs, which outlive the nodes.
func (c *chain) keepNodeLogs() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for _, node := range c.before.OfKind("Node") {
		// A node may be off, or lack some of the files.
		logs, _ := c.Exec(ctx, node.Name, "sh", "-c", "tail --lines=1000 "+wire.StateDir+"/jobs/*/log; tail --lines=40 /var/log/pods/*/*/*.log")
		if logs != "" {
			_ = os.WriteFile(theLab.Dir.Log(c.Name+"_"+node.Name+".agent"), []byte(logs), 0o600)
		}
	}
}

// logf shows at once and with the time, so that it can be laid beside the nodes' logs.
func (l *link) logf(format string, args ...any) {
	log.Printf("%-10s "+format, append([]any{l.Name}, args...)...)
}

func (l *link) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// also is Expect for what the rest of the chain does not depend on: the test fails, but goes on.
func (l *link) also(actual any, extra ...any) Assertion {
	return NewWithT(lenient{l.t}).Expect(actual, extra...)
}

type lenient struct{ *testing.T }

func (t lenient) Fatalf(format string, args ...any) {
	t.Helper()
	t.Errorf(format, args...)
}

// eventually waits for what is a matter of minutes at most.
func (l *link) eventually(check func(context.Context) error) {
	l.t.Helper()
	ctx, cancel := context.WithTimeout(l.ctx, 5*time.Minute)
	defer cancel()
	l.must(theLab.Eventually(ctx, check))
}

// inflicted takes the result of one of the lab's faults, and returns what repairs it.
func (l *link) inflicted(repair lab.Repair, err error) func() {
	l.t.Helper()
	l.must(err)
	return func() { l.t.Helper(); l.must(repair(l.ctx)) }
}
