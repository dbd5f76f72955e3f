package cli_test

import (
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

func oneHop() inplacev1.ClusterUpgradeStatus {
	return inplacev1.ClusterUpgradeStatus{Version: "v1.34.3", Hops: running().Status.Hops[:1]}
}

func TestUpgradePinsWhatItShowedAndFollows(t *testing.T) {
	r := newRig(t)
	r.plans(twoMinors())
	upgrade := r.start("upgrade prod --to 1.34 --skip w9 < y")
	upgrade.await("Requested")

	r.put(running())
	upgrade.await("about 90s left")
	nextStep := running()
	nextStep.Status.Message = "Machine/cp-b: running Restart (step Verify)."
	r.put(nextStep)
	r.put(machine("cp-b", "Upgrading"))
	upgrade.await("Machine/cp-b")
	r.put(machine("cp-b", "Failed"))
	upgrade.await("rolled back")
	r.put(stalled(running(), "Machine/cp-b: the kubelet did not start."))
	upgrade.await("until you act")

	stranger := machine("other", "Upgrading")
	stranger.OwnerReferences[0].UID = "another"
	r.put(stranger, machine("cp-b", "Succeeded"), ended(running(), inplacev1.ClusterUpgradeSucceeded))
	upgrade.end(0)
	r.golden()
}

func TestUpgradeStartsOnlyWhenItMay(t *testing.T) {
	r := newRig(t)
	r.plans(oneHop())
	r.run(1, "upgrade prod --to v1.34.3", "upgrade prod --to v1.34.3 < n", "upgrade prod --to v1.34.3 < yesterday")
	r.run(2, "upgrade", "upgrade prod", "upgrade dev --to v1.34.3 --yes")
	r.plans(blockedBy("Error"))
	r.run(1, "upgrade prod --to v1.34.3 --yes")
	r.plans(inplacev1.ClusterUpgradeStatus{Version: "v1.34.3"})
	r.run(0, "upgrade prod --to v1.34.3 --yes")

	r.plans(oneHop())
	r.put(ended(running(), inplacev1.ClusterUpgradeCancelled))
	r.run(0, "upgrade prod --to v1.34.3 --yes --detach", "upgrade prod --to 1.34 --wait=false")
	r.run(1, "upgrade prod --to v1.35.0 --yes", "upgrade prod --to v1.34.3 --pools prod-cp --yes")
	r.golden()
}

func TestUpgradeAttachesAndDetaches(t *testing.T) {
	r := newRig(t)
	r.midHop(running())
	upgrade := r.start("upgrade prod --to v1.34.3 -n edge")
	upgrade.await("Machine/cp-b v1.34.3")
	upgrade.interrupt()
	upgrade.end(130)
	r.golden()

	r.run(1, "upgrade prod --to v1.34.3 --timeout 2s")
	r.Expect(r.transcript.String()).To(ContainSubstring("the --timeout of 2s has passed"))
}

func TestFollowingFailsWithACancel(t *testing.T) {
	r := newRig(t)
	for n, cancel := range []func(){
		func() { r.put(ended(running(), inplacev1.ClusterUpgradeCancelled)) },
		func() { r.remove(running()) },
	} {
		r.put(running())
		watch := r.start("status prod --watch")
		r.awaitWatches(3 * (n + 1))
		cancel()
		watch.end(1)
	}
	r.golden()
}

func TestFollowingOutlastsABrokenWatch(t *testing.T) {
	r := newRig(t)
	r.put(running())
	watch := r.start("status prod --watch")
	r.awaitWatches(3)
	r.refuse("GET clusterupgrades", apierrors.NewServiceUnavailable("etcd has no leader"))
	r.putUnseen(ended(running(), inplacev1.ClusterUpgradeSucceeded))
	watch.await("etcd has no leader")
	r.refuse("GET clusterupgrades", nil)
	watch.end(0)
	r.golden()
}

func TestUpgradeDoesNotAttachToOneThatIsBeingCancelled(t *testing.T) {
	r := newRig(t)
	withdrawn := byAnnotation(running())
	withdrawn.Status.Message = "Cancelling, once that is safe."
	r.put(withdrawn)
	r.run(1, "upgrade prod --to v1.34.3 --yes --detach")
	r.Expect(r.transcript.String()).To(ContainSubstring("is being cancelled"))
}
