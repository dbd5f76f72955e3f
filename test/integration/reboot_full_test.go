//go:build e2efull

package integration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func releaseWith(version inplacev1.FullVersion, name inplacev1.Package) inplacev1.Release {
	return inplacev1.Release{Version: version, Software: inplacev1.Software{OS: &inplacev1.OperatingSystem{Packages: []inplacev1.Package{name}}}}
}

func TestFullBadPackageNamesAreRefusedAtAdmission(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	admit := func(name inplacev1.Package) error {
		catalog := &inplacev1.ReleaseCatalog{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "packages"}}
		catalog.Spec.Releases = []inplacev1.Release{releaseWith(nextPatch, name)}
		return rig.Client.Create(t.Context(), catalog, client.DryRunAll)
	}
	g.Expect(admit("g++=4:12.2.0-3")).To(Succeed())
	for _, name := range []inplacev1.Package{"--purge", "tool-", "tool=1.0-", "linux-*", "a;b", "tool.rpm", "./tool"} {
		g.Expect(admit(name)).To(MatchError(ContainSubstring("os.packages[0]")), string(name))
	}
}

// It kills the manager, and so is not parallel.
func TestFullNodeThatDoesNotReturnFromItsRebootStopsTheRollout(t *testing.T) {
	const kernel = "6.1.0-10-generic"
	g := NewWithT(t)
	c := newCluster(t, 1, 2, func(o *lab.Objects) { o.Policy.Spec.MachineTimeout = &metav1.Duration{Duration: 45 * time.Second} })
	for _, node := range c.nodes("") {
		c.must(c.Host(node).UsePackageManager(pretend.Apt, nil))
		c.Host(node).Publish(pretend.Offer{Name: "kernel", Version: "10", Kernel: kernel})
	}
	c.Host("w1").SetBootFault(pretend.StaysOff)
	c.Host("w2").SetBootFault(pretend.StaysOff)
	c.listReleases(releaseWith(nextPatch, "kernel"))
	c.request(nextPatch)

	rebooting := func(node string) bool { return !c.machineUpgrade(node).Status.RebootingSince.IsZero() }
	c.until("a worker reboots", func() bool { return rebooting("w1") || rebooting("w2") })
	lost, next := "w1", "w2"
	if rebooting(next) {
		lost, next = next, lost
	}
	c.expect(inplacev1.ClusterUpgradeUpgrading, "UpgradingMachine", c.machine(lost).Name+": is rebooting")
	rig.KillManager()
	c.expectStalled("NodeNotReturned", c.machine(lost).Name, "within 45s", "not rolled back")
	c.throughout(afterwards, func() error {
		if c.Host(next).Changed() || len(c.Host(next).PackageVersions()) > 0 {
			return errors.Errorf("the rollout has gone on to %s", next)
		}
		return nil
	})
	g.Expect(c.node(lost).Spec.Unschedulable).To(BeTrue())

	// The other one returns with its old kernel, and keeps the Kubernetes that was verified.
	c.Host(next).SetBootFault(pretend.BootsOldKernel)
	c.must(c.Host(lost).PowerOn())
	c.expectStalled("WrongKernel", c.machine(next).Name, "Nothing was rolled back")
	g.Expect(c.Host(next).Running()).To(HaveEach(nextPatch))
	g.Expect(c.node(next).Spec.Unschedulable).To(BeTrue())

	c.Host(next).SetBootFault(0)
	c.retry(next)
	c.expectUpgraded(nextPatch)
	for node, boots := range map[string]int{"cp1": 2, lost: 2, next: 3} {
		g.Expect([]any{c.Host(node).Kernel(), c.Host(node).Boots()}).To(HaveExactElements(kernel, boots), node)
	}
}
