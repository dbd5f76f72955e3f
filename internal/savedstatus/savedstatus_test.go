package savedstatus

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

var noon = metav1.NewTime(time.Unix(1_800_000_000, 0))

func succeeded() *inplacev1.ClusterUpgrade {
	upgrade := &inplacev1.ClusterUpgrade{
		ObjectMeta: metav1.ObjectMeta{Name: "demo", Generation: 3, CreationTimestamp: noon},
		Status: inplacev1.ClusterUpgradeStatus{
			ObservedGeneration: 3, Phase: inplacev1.ClusterUpgradeSucceeded, Progress: "2/2", StartedAt: noon, FinishedAt: noon,
			Hops: []inplacev1.Hop{{Pool: "KubeadmControlPlane/demo", From: "v1.33.4", To: "v1.34.3", HandedBack: true}},
		},
	}
	outcome.Outcome{Reason: "Succeeded", Succeeded: true}.SetConditions(upgrade)
	return upgrade
}

// moved returns the metadata of an object as clusterctl creates it.
func moved(original metav1.ObjectMeta) metav1.ObjectMeta {
	arrived := *original.DeepCopy()
	arrived.Generation = 1
	return arrived
}

func TestAFinishedClusterUpgradeArrivesAsItWas(t *testing.T) {
	g, original := NewWithT(t), succeeded()
	SaveCluster(original)
	for _, phase := range []inplacev1.ClusterUpgradePhase{"", inplacev1.ClusterUpgradeWaiting} { // The second is left by a move that failed.
		arrived := &inplacev1.ClusterUpgrade{ObjectMeta: moved(original.ObjectMeta), Status: inplacev1.ClusterUpgradeStatus{Phase: phase}}
		g.Expect(RestoreCluster(arrived)).To(BeTrue())
		g.Expect(arrived.Status).To(And(HaveField("FinishedAt", noon), HaveField("Hops", original.Status.Hops), HaveField("ObservedGeneration", int64(1))))
		g.Expect(arrived.Status.Conditions).To(HaveEach(HaveField("ObservedGeneration", int64(1))))
		g.Expect(outcome.Of(arrived).Succeeded).To(BeTrue())

		g.Expect(RestoreCluster(arrived)).To(BeFalse())
		SaveCluster(arrived)
		g.Expect(arrived.Annotations).To(Equal(original.Annotations), "saving it again would cost a write")
	}
}

func TestAnUnfinishedCopyFillsOnlyAMissingStatus(t *testing.T) {
	g, original := NewWithT(t), succeeded()
	original.Status.Phase, original.Status.FinishedAt = inplacev1.ClusterUpgradeWaiting, metav1.Time{}
	SaveCluster(original)
	g.Expect(RestoreCluster(original)).To(BeFalse())

	arrived := &inplacev1.ClusterUpgrade{ObjectMeta: moved(original.ObjectMeta)}
	g.Expect(RestoreCluster(arrived)).To(BeTrue())
	g.Expect(arrived.Status).To(Equal(inplacev1.ClusterUpgradeStatus{ObservedGeneration: 1, Progress: "2/2", StartedAt: noon, Hops: original.Status.Hops}))
}

func TestARequestMadeFromAnotherOnesYAMLDoesNotInheritItsEnd(t *testing.T) {
	original := succeeded()
	SaveCluster(original)
	next := &inplacev1.ClusterUpgrade{ObjectMeta: moved(original.ObjectMeta)}
	next.Name = "demo-again"
	NewWithT(t).Expect(RestoreCluster(next)).To(BeFalse())
}

func TestAnUpgradeWithAnUnreadableCopyNeverRuns(t *testing.T) {
	for _, text := range []string{"", "{", "null", `{"format": 2, "of": "demo", "status": {}}`, `{"format": 1, "of": "demo", "status": []}`} {
		g := NewWithT(t)
		meta := metav1.ObjectMeta{Name: "demo", CreationTimestamp: noon, Annotations: map[string]string{inplacev1.SavedStatusAnnotation: text}}
		cluster, machine := &inplacev1.ClusterUpgrade{ObjectMeta: meta}, &inplacev1.MachineUpgrade{ObjectMeta: meta}
		g.Expect(RestoreCluster(cluster) && RestoreMachine(machine)).To(BeTrue(), text)
		g.Expect(cluster.Status).To(And(HaveField("FinishedAt", noon), HaveField("Message", ContainSubstring("cannot read"))), text)
		g.Expect(machine.Status.Phase).To(Equal(inplacev1.MachineUpgradeFailed), text)
		g.Expect(outcome.Of(machine)).To(And(HaveField("Stalled", true), HaveField("Message", ContainSubstring("delete MachineUpgrade/demo"))), text)
	}
}

func TestCopiesAreBoundedAndKeepWhatMatters(t *testing.T) {
	g, long := NewWithT(t), strings.Repeat("<", 400) // JSON takes six bytes for each.
	findings := slices.Repeat([]inplacev1.Finding{{Message: long}}, 10)

	cluster := succeeded()
	cluster.Status.Findings, cluster.Status.Hops = findings, slices.Repeat(cluster.Status.Hops, 5000)
	SaveCluster(cluster)
	g.Expect(len(cluster.Annotations[inplacev1.SavedStatusAnnotation])).To(BeNumerically("<=", maxClusterBytes))
	g.Expect(cluster.Status.Hops).To(HaveLen(5000))
	cluster.Status = inplacev1.ClusterUpgradeStatus{}
	g.Expect(RestoreCluster(cluster) && outcome.Of(cluster).Succeeded).To(BeTrue())

	machine := &inplacev1.MachineUpgrade{Status: inplacev1.MachineUpgradeStatus{Phase: inplacev1.MachineUpgradeFailed, NodeChanged: true, RolledBack: true, Warnings: findings}}
	outcome.Stalled("KubeletFailed", "Correct it.").SetConditions(machine)
	for i := range 8 {
		machine.Status.Log, machine.Status.ComponentLog = append(machine.Status.Log, long), append(machine.Status.ComponentLog, fmt.Sprint(long, i))
	}
	SaveMachine(machine)
	g.Expect(len(machine.Annotations[inplacev1.SavedStatusAnnotation])).To(BeNumerically("<=", maxMachineBytes))
	machine.Status = inplacev1.MachineUpgradeStatus{}
	g.Expect(RestoreMachine(machine)).To(BeTrue())
	g.Expect(machine.Status).To(And(HaveField("NodeChanged", true), HaveField("RolledBack", true), HaveField("ComponentLog", ContainElement(long+"7"))))
	g.Expect(outcome.Of(machine)).To(And(HaveField("Stalled", true), HaveField("Reason", "KubeletFailed")))
}
