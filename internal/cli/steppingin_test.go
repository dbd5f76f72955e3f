package cli_test

import (
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/internal/outcome"
)

func TestRetry(t *testing.T) {
	r := newRig(t)
	r.midHop(running())
	r.run(1, "retry prod", "retry cp-b")
	r.run(2, "retry nobody", "retry cluster/cp-b")

	reverted := running()
	reverted.Status.Findings = []inplacev1.Finding{{Severity: "Error", Check: "VersionReverted", Object: "Machine/cp-a"}}
	earlier := machine("cp-a", "Succeeded")
	earlier.Name, earlier.UID, earlier.Spec.Version = "cp-a-earlier", "earlier", "v1.33.4"
	r.put(reverted, earlier, machine("cp-b", "Failed"), machine("worker", "Failed"))
	r.run(0, "retry machine/worker", "retry prod")

	// Of an upgrade that has ended, a failure is only the record.
	r.put(ended(running(), inplacev1.ClusterUpgradeCancelled), machine("worker", "Failed"))
	r.run(1, "retry worker")
	r.golden()
}

func TestCancel(t *testing.T) {
	r := newRig(t)
	r.run(1, "cancel prod")
	r.run(2, "cancel dev")

	waiting := running()
	waiting.ObjectMeta, waiting.Status = meta("prod-waiting"), inplacev1.ClusterUpgradeStatus{}
	r.midHop(running())
	r.put(waiting)
	r.run(0, "cancel prod")

	r.put(annotated(prod(), "1.34.3"), annotated(infrastructure(), "v1.34.3"), byAnnotation(running()), machine("cp-b", "Succeeded"), machine("worker", "Upgrading"))
	r.run(0, "cancel prod")
	r.run(1, "cancel prod")

	other := prod()
	other.Annotations = map[string]string{"example.com/version": "v1.34.3"}
	r.put(other, machine("worker", "Draining"))
	r.run(0, "cancel prod --version-annotations example.com/version")

	stopping := byAnnotation(running())
	stopping.Status.Message = "Cancelling, once that is safe."
	r.put(stopping)
	r.run(0, "cancel prod")
	r.golden()
}

func TestCancelDoesNotFightGit(t *testing.T) {
	r := newRig(t)
	applied := func(fields string) []metav1.ManagedFieldsEntry {
		return []metav1.ManagedFieldsEntry{{Manager: "kustomize-controller", Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(fields)}}
	}
	cluster := annotated(prod(), "v1.34.3")
	cluster.ManagedFields = applied(`{"f:metadata":{"f:annotations":{"f:` + inplacev1.VersionAnnotation + `":{}}}}`)
	succeeded := byAnnotation(ended(running(), inplacev1.ClusterUpgradeSucceeded))
	outcome.Outcome{Succeeded: true, Reason: "Succeeded"}.SetConditions(succeeded)
	r.put(cluster, succeeded)
	r.run(1, "cancel prod --force")

	// After a cancel, the manager would answer the annotation again.
	r.put(byAnnotation(ended(running(), inplacev1.ClusterUpgradeCancelled)))
	r.Expect(r.run(0, "cancel prod --force")).To(ContainSubstring("Removed the annotation"))
	r.put(cluster)
	r.put(byAnnotation(running()))
	r.run(1, "cancel prod")
	r.run(0, "cancel prod --force")

	written := running()
	written.ManagedFields = applied(`{"f:spec":{"f:version":{}}}`)
	r.put(written)
	r.run(1, "cancel prod")
	r.golden()
}

func TestAbandon(t *testing.T) {
	r := newRig(t)
	r.run(1, "abandon prod --confirm prod")
	r.put(running())
	r.run(1, "abandon prod")
	r.midHop(stalled(running(), "Machine/cp-b: cannot be reached."))
	r.run(1, "abandon prod < yes", "abandon prod --confirm dev")
	r.run(0, "abandon prod < prod", "abandon prod")
	r.put(running())
	r.run(0, "abandon prod --confirm prod")
	r.golden()
}

func TestCancelWithdrawsTheUpgradeAtWorkLast(t *testing.T) {
	r := newRig(t)
	r.put(running(), annotated(prod(), "v1.35.0"))
	r.refuse("PATCH clusters", forbidden("not yours"))
	r.Expect(r.run(1, "cancel prod")).NotTo(ContainSubstring("Deleted"))
	r.refuse("PATCH clusters", nil)
	r.Expect(r.run(0, "cancel prod")).To(MatchRegexp(`^Removed the annotation .*\nDeleted`))

	r.put(byAnnotation(running()), annotated(prod(), "v1.34.3"), annotated(infrastructure(), "v1.35.0"))
	r.Expect(r.run(0, "cancel prod")).To(MatchRegexp(`^Removed .* Metal3Cluster/prod.\nRemoved .* Cluster/prod`))
}

func TestCancelDoesNotOverlookAnnotationsThatItFailedToRead(t *testing.T) {
	r := newRig(t)
	r.put(running())
	r.refuse("GET metal3clusters", apierrors.NewServiceUnavailable("etcd has no leader"))
	r.Expect(r.run(1, "cancel prod")).To(BeEmpty())
	r.refuse("GET metal3clusters", forbidden("not yours"))
	r.Expect(r.run(0, "cancel prod")).To(HavePrefix("Deleted"))

	r.put(running())
	r.remove(prod())
	r.Expect(r.run(0, "cancel prod")).To(HavePrefix("Deleted"))
}

func TestAbandonWarnsOfWhatAClassReplaces(t *testing.T) {
	r := newRig(t)
	cluster := prod()
	cluster.Spec.Topology.ClassRef.Name = "metal"
	r.put(cluster, running(), machine("cp-a", "Succeeded"), machine("cp-b", "Succeeded"))
	r.Expect(r.run(1, "abandon prod")).To(ContainSubstring("REPLACE every Machine whose template the class changes, workers"))
}
