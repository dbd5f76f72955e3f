package cli_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	inplacev1 "github.com/cluster-api-inplace/cluster-api-inplace/api/v1alpha1"
)

// Every run of a rig fails at a character that does not print. This one gives each command the occasion.
func TestTextFromObjectsStaysText(t *testing.T) {
	r := newRig(t)
	plan := inplacev1.ClusterUpgradeStatus{
		Version:  hostile,
		Hops:     []inplacev1.Hop{{Pool: hostile, Role: hostile, From: hostile, To: hostile, Machines: []string{hostile}, Components: []inplacev1.Component{{Name: hostile, PointOfNoReturn: true}}}},
		Findings: []inplacev1.Finding{{Severity: hostile, Check: hostile, Object: hostile, Message: hostile}},
	}
	r.plans(plan)
	r.run(1, "plan prod --to 1.34")
	var asJSON, asYAML struct{ Findings []inplacev1.Finding }
	r.Expect(json.Unmarshal([]byte(r.run(1, "plan prod --to 1.34 -o json")), &asJSON)).To(Succeed())
	r.Expect(asJSON.Findings).To(Equal(plan.Findings), "JSON loses nothing")
	r.Expect(yaml.Unmarshal([]byte(r.run(1, "plan prod --to 1.34 -o yaml")), &asYAML)).To(Succeed())
	r.Expect(asYAML.Findings).To(HaveLen(1))

	upgrade, m := stalled(running(), hostile), machine("cp-a", "Failed")
	upgrade.Status.Version, upgrade.Status.Progress = hostile, hostile
	m.Spec.Version, m.Status.Log, m.Status.ComponentLog = hostile, []string{hostile}, []string{hostile}
	r.put(upgrade, m)
	r.run(0, "status", "logs cp-a", "logs cp-a -o yaml")
	r.run(1, "abandon prod", "upgrade prod --to v1.35.0")
	watch := r.start("status prod -w")
	watch.await("Machine/cp-a")
	upgrade.Status.Phase, upgrade.Status.FinishedAt = inplacev1.ClusterUpgradeCancelled, ago(0)
	r.put(upgrade)
	watch.end(1)
	r.run(0, "history")

	r.refuse("GET clusterupgrades", forbidden(hostile))
	r.run(1, "status")
	r.Expect(r.transcript.String()).NotTo(ContainSubstring("\nforged"))
	r.golden()
}

func TestCompletion(t *testing.T) {
	r := newRig(t)
	r.putSavedObjects()
	for _, typed := range []string{
		"h<TAB>", "plan <TAB>", "plan prod <TAB>", "logs -n edge-sites edge-cp<TAB>", "retry -n edge-sites edge-g<TAB>", "status -o <TAB>", "status --context <TAB>",
		"upgrade edge -n edge-sites --pools edge-cp,<TAB>", "upgrade other -n edge-sites --skip <TAB>", "plan prod --ignore-checks DiskSpace,Rem<TAB>",
	} {
		r.run(0, "__complete "+typed)
	}
	r.golden("! Completion ended with directive: ShellCompDirectiveNoFileComp\n", "")

	byKubectl := r.program("/usr/local/bin/kubectl_complete-inplace", "cancel", "p")
	r.Expect(byKubectl.Output()).To(BeEquivalentTo("prod\n:4\n"))
}

func TestEveryCheckThatTheCRDLetsBeIgnoredCanBe(t *testing.T) {
	r := newRig(t)
	text, err := os.ReadFile("../../config/crd/bases/inplace.cluster.x-k8s.io_clusterupgrades.yaml")
	r.Expect(err).NotTo(HaveOccurred())
	var crd apiextensionsv1.CustomResourceDefinition
	r.Expect(yaml.Unmarshal(text, &crd)).To(Succeed())
	checks := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["ignoreChecks"].Items.Schema.Enum
	r.Expect(checks).NotTo(BeEmpty())
	r.plans(oneHop())
	for _, check := range checks {
		r.run(0, "plan prod --to v1.34.3 --ignore-checks "+strings.Trim(string(check.Raw), `"`))
	}
}

// program is the plugin as a process of its own.
func (r *rig) program(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), os.Args[0], args...)
	cmd.Env = append(cmd.Environ(), asProgram+"="+name, "KUBECONFIG="+r.kubeconfig, "TERM=xterm", "NO_COLOR=")
	return cmd
}
