//go:build e2e && e2efull

package fleet

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

var size = flag.Int("fleet.size", 20, "How many clusters the rule spreads to. It takes more than the bound.")

func TestRuleSpreadsWithinTheBoundAndStopsAtAStall(t *testing.T) {
	s := newTrial(t)
	clusters := s.createFleet(*size)
	broken, rest := clusters[0], clusters[1:]
	mostAtOnce := s.countRunning()
	s.optIn(broken)
	broken.Host("cp1").WithholdImages(to)

	t.Log("Rules with a mistake update nothing")
	s.catalog.Spec.Updates = append(s.catalog.Spec.Updates, inplacev1.UpdateRule{From: ">=1.33.9 <1.34", To: "v1.34.3", Automatic: inplacev1.AutomaticControlPlane})
	s.must(theLab.Client.Create(s.ctx, s.catalog))
	// It serves every namespace, and so would update the next test's clusters.
	t.Cleanup(func() { s.must(theLab.Client.Delete(context.Background(), s.catalog)) })
	s.Expect(s.awaitCondition(inplacev1.ValidCondition, metav1.ConditionFalse)).To(And(ContainSubstring("spec.updates[0]"), ContainSubstring("spec.updates[3]")))
	s.expectOnly(0, clusters...)

	t.Log("A stall stops the rule")
	s.edit(s.catalog, func() { s.catalog.Spec.Updates = s.catalog.Spec.Updates[:3] })
	s.Expect(s.awaitCondition(inplacev1.StalledCondition, metav1.ConditionTrue)).To(ContainSubstring("site-0/edge-v1.33.4"))
	for _, c := range rest {
		s.optIn(c)
	}
	for _, c := range rest {
		s.awaitEvent(c, "RuleStalled")
	}
	s.expectOnly(0, rest...)

	t.Log("A cancel, which only the next manager sees, lets it spread to all the others")
	stalled, err := broken.ClusterUpgrade(s.ctx, to)
	s.must(err)
	start, err := theLab.StopManager()
	s.must(err)
	defer start()
	s.must(theLab.Client.Delete(s.ctx, stalled))
	start()
	for _, c := range rest {
		s.must(c.WaitForUpgrade(s.ctx, to, func(string, ...any) {}))
		s.eventually(func(ctx context.Context) error { return c.CheckVersion(ctx, to) })
		t.Logf("%s is updated", c.Namespace)
	}
	s.Expect(mostAtOnce()).To(Equal(bound))
	s.awaitCondition(inplacev1.StalledCondition, metav1.ConditionFalse)
	s.awaitEvent(broken, "Declined")
	s.expectOnly(0, broken)

	t.Log("The cancelled update comes back when it is asked for")
	broken.Host("cp1").WithholdImages("")
	s.patch(broken.Created.Cluster, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, inplacev1.DeclinedUpdatesAnnotation))
	s.must(broken.WaitForUpgrade(s.ctx, to, t.Logf))
	s.expectOnly(len(clusters), clusters...)

	t.Log("With nothing due, a change of each Cluster causes no write")
	s.expectNoWrites(clusters)
}

// createFleet returns clusters of one node each, which the documented policy serves once they opt in.
func (s *trial) createFleet(size int) []*lab.Cluster {
	s.t.Helper()
	clusters := make([]*lab.Cluster, size)
	var (
		group  errgroup.Group
		access sync.Once
	)
	group.SetLimit(7)
	for i := range clusters {
		group.Go(func() (err error) {
			clusters[i], err = theLab.CreateCluster(s.ctx, lab.ClusterSpec{
				Namespace: fmt.Sprint("site-", i), Name: "edge", Version: from, ControlPlanes: 1,
				Edit: func(o *lab.Objects) {
					access.Do(func() { s.policy.Spec.Access, s.policy.Spec.Source = o.Policy.Spec.Access, o.Policy.Spec.Source })
					o.Policy, o.MachineDeployment = nil, nil
				},
			})
			return err
		})
	}
	s.must(group.Wait())
	for _, c := range clusters {
		s.deleteAtEnd(c)
	}
	s.must(theLab.Client.Create(s.ctx, s.policy))
	return clusters
}

// countRunning follows every change of a ClusterUpgrade, in the API server's order.
func (s *trial) countRunning() (mostAtOnce func() int) {
	s.t.Helper()
	changes, err := theLab.Client.Watch(s.ctx, &inplacev1.ClusterUpgradeList{})
	s.must(err)
	var (
		most  atomic.Int64
		ended atomic.Bool
	)
	go func() {
		defer ended.Store(true)
		running := map[types.UID]bool{}
		for change := range changes.ResultChan() {
			u, ok := change.Object.(*inplacev1.ClusterUpgrade)
			if !ok {
				return
			}
			if running[u.UID] = true; change.Type == watch.Deleted || !u.Status.FinishedAt.IsZero() {
				delete(running, u.UID)
			}
			most.Store(max(most.Load(), int64(len(running))))
		}
	}()
	return func() int {
		s.Expect(ended.Load()).To(BeFalse(), "the watch was lost")
		return int(most.Load())
	}
}

func (s *trial) expectNoWrites(clusters []*lab.Cluster) {
	s.t.Helper()
	var write atomic.Value
	defer theLab.InterceptManagerWrites(func(request *http.Request, send func() int) bool {
		if !strings.Contains(request.URL.Path, "/leases") {
			write.Store(request.Method + " " + request.URL.Path)
		}
		send()
		return true
	})()
	for _, c := range clusters {
		s.patch(c.Created.Cluster, `{"metadata":{"labels":{"looked-at":"again"}}}`)
	}
	s.must(theLab.Consistently(s.ctx, 2*quiet, func(context.Context) error {
		if seen := write.Load(); seen != nil {
			return errors.Errorf("the manager has sent %s", seen)
		}
		return nil
	}))
}

func TestWorkersFollowWhenTheRuleSaysSo(t *testing.T) {
	s := newTrial(t)
	s.catalog.Spec.Updates[0].Automatic = inplacev1.AutomaticControlPlane
	var (
		plain, classy *lab.Cluster
		group         errgroup.Group
	)
	for namespace, into := range map[string]**lab.Cluster{"plain": &plain, "classy": &classy} {
		group.Go(func() (err error) {
			*into, err = theLab.CreateCluster(s.ctx, lab.ClusterSpec{Namespace: namespace, Name: "edge", Version: from, ControlPlanes: 1, Workers: 1, Edit: func(o *lab.Objects) {
				if namespace == "classy" {
					o.UseClusterClass()
				}
				o.Policy.Spec.AutoUpdate = true
			}})
			return err
		})
	}
	s.must(group.Wait())
	before, catalogs := map[*lab.Cluster]lab.Snapshot{}, map[*lab.Cluster]*inplacev1.ReleaseCatalog{}
	for _, c := range []*lab.Cluster{plain, classy} {
		s.deleteAtEnd(c)
		var err error
		before[c], err = c.Snapshot(s.ctx)
		s.must(err)
		catalogs[c] = s.catalog.DeepCopy()
		catalogs[c].Namespace = c.Namespace
		s.must(theLab.Client.Create(s.ctx, catalogs[c]))
	}

	s.must(plain.WaitForUpgrade(s.ctx, to, t.Logf))
	s.Expect(plain.MachineUpgrades(s.ctx)).To(HaveExactElements(HaveField("Spec.NodeName", "cp1")))
	s.awaitEvent(classy, "PartialTopology")
	s.expectOnly(1, plain, classy)

	for _, catalog := range catalogs {
		s.edit(catalog, func() { catalog.Spec.Updates[0].Automatic = inplacev1.AutomaticControlPlaneAndWorkers })
	}
	workers := &inplacev1.ClusterUpgrade{}
	s.eventually(func(ctx context.Context) error {
		return theLab.Client.Get(ctx, client.ObjectKey{Namespace: plain.Namespace, Name: "edge-v1.33.4-2"}, workers)
	})
	s.Expect(workers.Spec.Pools).To(HaveExactElements("MachineDeployment/edge-md-0"))
	for c := range catalogs {
		s.must(c.WaitForUpgrade(s.ctx, to, t.Logf))
		s.eventually(func(ctx context.Context) error { return c.CheckUpgraded(ctx, before[c], to) })
	}
	s.expectOnly(3, plain, classy)
	s.Expect(theLab.Client.Patch(s.ctx, workers, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"rule":{"to":"v1.34.3"}}}`)))).
		To(MatchError(ContainSubstring("rule cannot be changed")))
}
