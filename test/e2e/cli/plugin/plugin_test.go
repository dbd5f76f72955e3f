//go:build e2efull && linux

// Package plugin runs clusterctl-inplace as it is built against the real manager, over simulated nodes.
package plugin

import (
	"context"
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab"
)

// operator has the Role in docs/plugin.md, and nothing else.
const operator = "operator"

var theLab *lab.Lab

func TestMain(m *testing.M) {
	lab.Main(m, lab.Options{Simulated: true, Plugin: true}, func(l *lab.Lab) { theLab = l })
}

type site struct {
	*WithT
	*lab.Cluster
	t   *testing.T
	ctx context.Context
}

func newSite(t *testing.T, namespace, version string) site {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 12*time.Minute)
	t.Cleanup(cancel)
	cluster, err := theLab.CreateCluster(ctx, lab.ClusterSpec{Namespace: namespace, Name: "c", Version: version, ControlPlanes: 1, Workers: 1})
	g := NewWithT(t)
	g.Expect(err).NotTo(HaveOccurred())

	var role rbacv1.Role
	g.Expect(theLab.RecipeYAML("The rights that it needs", &role)).To(Succeed())
	for _, rule := range role.Rules {
		if i := slices.Index(rule.Resources, "metal3clusters"); i >= 0 {
			rule.Resources[i] = "labclusters"
		}
	}
	s := site{g, cluster, t, ctx}
	s.grant(role)
	g.Eventually(func() error { return theLab.Dir.Plugin(ctx, "status", "-n", namespace, "--as", operator).Run() }, time.Minute).Should(Succeed())
	return s
}

// run returns standard output.
func (s site) run(exitCode int, input, line string) string {
	s.t.Helper()
	var out, errs strings.Builder
	cmd := theLab.Dir.Plugin(s.ctx, append(strings.Fields(line), "-n", s.Namespace, "--as", operator)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	err := cmd.Run()
	s.t.Logf("$ %s\n%s%s", line, &errs, &out)
	s.Expect(cmd.ProcessState.ExitCode()).To(Equal(exitCode), "%s: %v", line, err)
	return out.String()
}

func (s site) records() ([]inplacev1.ClusterUpgrade, error) {
	var list inplacev1.ClusterUpgradeList
	err := theLab.Client.List(s.ctx, &list, client.InNamespace(s.Namespace))
	return list.Items, err
}

type hop struct {
	Pool, Role, From, To string
	Machines             []string
}

func (s site) hops(input, line string) []hop {
	s.t.Helper()
	var plan struct{ Hops []hop }
	s.Expect(json.Unmarshal([]byte(s.run(0, input, line+" -o json")), &plan)).To(Succeed())
	return plan.Hops
}

func TestPlanUpgradeAndLookBack(t *testing.T) {
	const path = " --to v1.34.3 --via v1.33.4"
	s := newSite(t, "path", "v1.32.3")
	before, err := s.Snapshot(s.ctx)
	s.Expect(err).NotTo(HaveOccurred())

	hops := s.hops("", "plan c"+path)
	s.Expect(hops).To(HaveExactElements(
		And(HaveField("Role", "ControlPlane"), HaveField("To", "v1.33.4")),
		And(HaveField("Role", "ControlPlane"), HaveField("To", "v1.34.3")),
		And(HaveField("Role", "Worker"), HaveField("From", "v1.32.3"), HaveField("Machines", HaveLen(1)))))
	saved, err := exec.CommandContext(s.ctx, theLab.Dir.Binary("kubectl"), "--kubeconfig", theLab.Dir.Kubeconfig(), "--cache-dir", t.TempDir(),
		"get", "cluster-api", "-n", s.Namespace, "-o", "yaml").Output()
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.hops(string(saved), "plan -f -"+path)).To(Equal(hops))
	s.Expect(s.hops("", "plan c --objects-only"+path)).To(Equal(hops))
	s.Expect(s.run(1, "", "plan c --to v1.31.4")).To(ContainSubstring("Error Downgrade"))
	s.run(2, "", "plan nobody"+path)
	s.run(1, "n\n", "upgrade c"+path)
	s.Eventually(s.records, time.Minute).Should(BeEmpty(), "a dry run leaves no record")

	worker := hops[2].Machines[0]
	s.Expect(s.run(0, "y\n", "upgrade c"+path)).To(And(
		ContainSubstring("Machine/"+worker+" v1.34.3 Succeeded"), ContainSubstring(" left: "), ContainSubstring("to v1.34.3 succeeded in")))
	s.Eventually(s.CheckUpgraded, time.Minute).WithArguments(s.ctx, before, "v1.34.3").Should(Succeed())

	s.Expect(s.run(0, "", "status c")).To(MatchRegexp(`c-v1.34.3 +v1.34.3 +Succeeded +3/3`))
	s.Expect(s.run(0, "", "status c --watch")).To(ContainSubstring("succeeded in"))
	s.Expect(s.run(0, "", "history")).To(MatchRegexp(`c-v1.34.3 +v1.32.3 +v1.34.3 +3/3 .* Succeeded`))
	s.Expect(s.run(0, "", "logs "+worker)).To(ContainSubstring("v1.34.3"))
	s.Expect(s.run(0, "", "upgrade c --to v1.34.3")).To(ContainSubstring("nothing to upgrade"))
	// The record of that last dry run is there until the manager has lifted its finalizer.
	s.Eventually(s.records, time.Minute).Should(HaveExactElements(HaveField("Labels", HaveKey(inplacev1.FromPluginLabel))))
}

// A downgrade stalls before any change.
func TestCancelAndAbandonARequestByAnnotation(t *testing.T) {
	s := newSite(t, "stop", lab.OldVersion)
	for _, stop := range []struct{ command, says, result string }{
		{"cancel c", "from LabCluster/c", "Cancelled"},
		{"abandon c --confirm c", "is being abandoned", "Abandoned"},
	} {
		s.Expect(s.RequestUpgrade(s.ctx, "v1.32.3")).To(Succeed())
		s.Eventually(s.records, time.Minute).Should(ContainElement(HaveField("Status.Phase", inplacev1.ClusterUpgradeStalled)))
		s.Expect(s.run(1, "", "status c --watch --timeout 2s")).To(ContainSubstring("stalled until you act"))
		s.Expect(s.run(0, "", stop.command)).To(ContainSubstring(stop.says))
		s.run(1, "", "status c --watch")
		s.Expect(s.run(0, "", "history c")).To(HaveSuffix(stop.result + "\n"))
	}
}

func TestRetryAfterARollback(t *testing.T) {
	s := newSite(t, "retry", lab.OldVersion)
	s.Host("cp1").BreakVersion("kubelet", lab.NewVersion)
	s.run(0, "", "upgrade c --yes --detach --to "+lab.NewVersion)
	s.Eventually(s.MachineUpgrades, 5*time.Minute).WithArguments(s.ctx).Should(ContainElement(HaveField("Status.Phase", inplacev1.MachineUpgradeFailed)))
	s.Expect(s.run(0, "", "logs cp1 -f")).To(MatchRegexp(`(?s)component that failed.*unknown flag`))

	s.Host("cp1").BreakVersion("kubelet", "")
	s.Expect(s.run(0, "", "retry c")).To(ContainSubstring("is tried again"))
	s.Expect(s.run(0, "", "upgrade c --to "+lab.NewVersion)).To(And(ContainSubstring("is already taking"), ContainSubstring("succeeded in")))
}
