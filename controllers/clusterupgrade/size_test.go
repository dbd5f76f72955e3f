package clusterupgrade

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestOnlyALargeClusterRestsAndNeverWithinAHandBack(t *testing.T) {
	g := NewWithT(t)
	g.Expect(restAfter(nothing, smallCluster)).To(BeZero())
	for _, taken := range []action{nothing, drainMachine, upgradeMachine} {
		g.Expect(restAfter(taken, 1000)).To(Equal(3*time.Second), string(taken))
	}
	for _, taken := range []action{arm, pause, record, release, restoreHold, stop} {
		g.Expect(restAfter(taken, 1000)).To(BeZero(), string(taken))
	}
}

// machineCache has the metadata of so many Machines.
type machineCache struct {
	client.Reader
	machines int
}

func (c machineCache) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*metav1.PartialObjectMetadataList).Items = make([]metav1.PartialObjectMetadata, c.machines)
	return nil
}

func TestTooLargeAClusterIsRefusedUnread(t *testing.T) {
	// Without a Client, any read from the API server would panic.
	g, r, s := NewWithT(t), &Reconciler{cached: machineCache{machines: 5001}}, &scope{cluster: &clusterv1.Cluster{}}
	g.Expect(r.observeSize(t.Context(), s)).To(Succeed())
	g.Expect(s.refusals).To(ConsistOf(And(HaveField("Check", "TooManyMachines"), HaveField("Message", ContainSubstring("has 5001 Machines")))))

	r.cached, s.refusals = machineCache{machines: 5000}, nil
	g.Expect(r.observeSize(t.Context(), s)).To(Succeed())
	g.Expect(s.refusals).To(BeEmpty())
}
