//go:build bench

package scale

import (
	"context"
	"fmt"
	"log"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/savedstatus"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/bench/scale/standin"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	labv1 "github.com/cluster-api-inplace/cluster-api-inplace/test/lab/infra/v1alpha1"
)

// shape is a fleet. Its unreachable clusters come besides the others, and are spread evenly among them.
type shape struct{ clusters, unreachable, machines int }

func (s shape) String() string {
	if s.unreachable > 0 {
		return fmt.Sprintf("%d x %d Machines, beside %d unreachable", s.clusters, s.machines, s.unreachable)
	}
	return fmt.Sprintf("%d x %d Machines", s.clusters, s.machines)
}

// result is what the upgrade of a shape has cost, from the first annotation until the last record was saved.
type result struct {
	took, processor time.Duration
	peakMemory      int64
	peakSockets     int
	requests        tally
}

// trial is one shape with a namespace and a manager of its own. All its clusters share the namespace, which is the
// worse case for the manager's lists.
type trial struct {
	*WithT
	shape
	ctx       context.Context
	end       context.CancelFunc
	namespace string
	sites     []*standin.Site
	// cached spares the API server the benchmark's own reads.
	cached   client.Reader
	requests requests
	pid      int
}

var trials int

// newTrial returns once the manager has seen the whole fleet.
func newTrial(b *testing.B, s shape) *trial {
	trials++
	t := &trial{WithT: NewWithT(b), shape: s, namespace: fmt.Sprint("trial-", trials), requests: requests{counts: tally{}}}
	t.ctx, t.end = context.WithTimeout(b.Context(), *patience)
	b.Cleanup(t.end)
	log.Printf("Creating %s", s)
	t.Expect(theLab.Client.Create(t.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.namespace}})).To(Succeed())
	var err error
	t.pid, err = theLab.RestartManager(t.ctx, "--namespace="+t.namespace, "--profiler-address=127.0.0.1:6060")
	t.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(theLab.ObserveManagerRequests(t.requests.observe))

	clusterAPI, err := standin.NewClusterAPI(theLab.Config, t.namespace)
	t.Expect(err).NotTo(HaveOccurred())
	go func() {
		if err := clusterAPI.Start(t.ctx); err != nil {
			log.Printf("The stand-in for Cluster API has stopped: %v", err)
		}
	}()
	t.cached = clusterAPI.GetClient()
	t.createFleet()
	t.eachMachine(func(machine *clusterv1.Machine) bool { return machine.Status.NodeRef.IsDefined() }, "has no status")
	return t
}

func (t *trial) createFleet() {
	objects := func(name string) *lab.Objects {
		return theLab.ObjectsFor(lab.ClusterSpec{Namespace: t.namespace, Name: name, Version: lab.OldVersion, ControlPlanes: 1, Workers: int32(t.machines - 1)})
	}
	shared := objects("fleet")
	shared.Policy.Spec.ClusterSelector, shared.Policy.Spec.Workers.MaxUnavailable = metav1.LabelSelector{}, new(intstr.Parse(*pace))
	t.Expect(theLab.Client.Create(t.ctx, shared.Secret)).To(Succeed())
	t.Expect(theLab.Client.Create(t.ctx, shared.Policy)).To(Succeed())

	var creating errgroup.Group
	creating.SetLimit(4)
	all := t.clusters + t.unreachable
	for i := range all {
		site := &standin.Site{
			Name: fmt.Sprintf("c%04d", i), Version: lab.OldVersion, Workers: t.machines - 1, UpgradeTime: *upgradeTime, Observe: t.requests.observe,
			Dark: i*t.unreachable%all < t.unreachable,
		}
		t.sites = append(t.sites, site)
		t.Expect(site.Start(t.ctx)).To(Succeed())
		creating.Go(func() error { return site.Register(t.ctx, theLab.Client, objects(site.Name)) })
	}
	t.Expect(creating.Wait()).To(Succeed())
}

// eachMachine waits until all Machines exist and pass the test.
func (t *trial) eachMachine(passes func(*clusterv1.Machine) bool, otherwise string) {
	t.Expect(theLab.Eventually(t.ctx, func(ctx context.Context) error {
		var machines clusterv1.MachineList
		if err := t.cached.List(ctx, &machines, client.UnsafeDisableDeepCopy); err != nil || len(machines.Items) != len(t.sites)*t.machines {
			return errors.Errorf("there are %d Machines (%v)", len(machines.Items), err)
		}
		for i := range machines.Items {
			if !passes(&machines.Items[i]) {
				return errors.Errorf("Machine %s %s", machines.Items[i].Name, otherwise)
			}
		}
		return nil
	})).To(Succeed())
}

// upgrade annotates every cluster, and waits for those that can be reached.
func (t *trial) upgrade() (r result) {
	before, err := processorTime(t.pid)
	t.Expect(err).NotTo(HaveOccurred())
	t.requests.take()
	began, reported := time.Now(), time.Now()
	request := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, inplacev1.VersionAnnotation, lab.NewVersion))
	for _, site := range t.sites {
		t.Expect(theLab.Client.Patch(t.ctx, &labv1.LabCluster{ObjectMeta: metav1.ObjectMeta{Namespace: t.namespace, Name: site.Name}}, request)).To(Succeed())
	}
	t.Expect(theLab.Eventually(t.ctx, func(ctx context.Context) error {
		r.peakSockets = max(r.peakSockets, sockets(t.pid))
		err := t.checkFinished(ctx)
		if err != nil && time.Since(reported) > 30*time.Second {
			reported = time.Now()
			log.Print(err)
		}
		return err
	})).To(Succeed())
	after, err := processorTime(t.pid)
	t.Expect(err).NotTo(HaveOccurred())
	r.took, r.processor, r.peakMemory, r.requests = time.Since(began), after-before, theLab.ManagerPeakMemory(), t.requests.take()
	t.checkUpgraded()

	machines := float64(t.clusters * t.machines)
	fmt.Printf("\n%s: %.0f s at a load of %s. The manager: %.1f processor seconds, %d MiB, %d sockets. For each Machine: %.1f reads, %.1f writes.\n  %s\n\n",
		t.shape, r.took.Seconds(), load(), r.processor.Seconds(), r.peakMemory>>20, r.peakSockets,
		float64(r.requests.reads())/machines, float64(r.requests.writes())/machines, r.requests)
	return r
}

func (t *trial) checkFinished(ctx context.Context) error {
	var upgrades inplacev1.ClusterUpgradeList
	if err := t.cached.List(ctx, &upgrades, client.UnsafeDisableDeepCopy); err != nil {
		return errors.WithStack(err)
	}
	done, example := 0, ""
	for i := range upgrades.Items {
		if u := &upgrades.Items[i]; outcome.Of(u).Succeeded && savedstatus.On(u) {
			done++
		} else if example == "" || outcome.Of(u).Reason != "ClusterUnreachable" {
			example = fmt.Sprintf("%s is at %s: %s", u.Name, u.Status.Progress, u.Status.Message)
		}
	}
	if done < t.clusters {
		return errors.Errorf("%d of %d upgrades have succeeded. %s", done, t.clusters, example)
	}
	return nil
}

// checkUpgraded does not take the manager's word.
func (t *trial) checkUpgraded() {
	wanted := map[string]string{}
	for _, site := range t.sites {
		wanted[site.Name] = map[bool]string{false: lab.NewVersion, true: lab.OldVersion}[site.Dark]
		for _, name := range site.NodeNames() {
			t.Expect(site.Node(name).Status.NodeInfo.KubeletVersion).To(Equal(wanted[site.Name]), name)
			t.Expect(site.Node(name).Spec.Unschedulable).To(BeFalse(), name)
		}
	}
	t.eachMachine(func(m *clusterv1.Machine) bool { return m.Spec.Version == wanted[m.Spec.ClusterName] }, "declares another version than it runs")
}

// idle returns the requests in a period without work, and the connections to the sites that are left after it.
func (t *trial) idle() (made tally, connections int) {
	// The last events, and the records of the last Machines, follow the end by a moment.
	t.Eventually(func() int { return t.requests.take().writes() }).WithContext(t.ctx).WithPolling(2 * time.Second).MustPassRepeatedly(2).Should(BeZero())
	time.Sleep(*idleTime)
	for _, site := range t.sites {
		connections += site.Connections()
	}
	return t.requests.take(), connections
}
