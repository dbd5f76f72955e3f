package bundle

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestNoPlantedSecretIsSavedAndWhatSurroundsItIs(t *testing.T) {
	r := newRig(t)
	index, files := r.save()
	r.Expect(index.Gaps).To(BeEmpty())
	r.Expect(index.Objects).To(Equal(len(r.objects)-3), "all but the Secret, and another Cluster's Machine and event")
	for kind, want := range map[string][]string{
		"Cluster":             {"hold-state: Paused", "last-applied-configuration: (left out)", "name: bmc"},
		"Metal3Cluster":       {"inplace.cluster.x-k8s.io/version: v1.34.3"},
		"KubeadmControlPlane": {"name: oidc-client-id", "value: InPlacePodVerticalScaling=true", "path: /etc/kubernetes/cloud.conf", "manager: flux"},
		"UpgradePolicy":       {"name: quiesce", "url: https://mirror.example/***", "proxyURL: http://***@proxy.example:3128"},
		"MachineUpgrade":      {"/v1.34.3/bin/linux/amd64/kubelet", "--oidc-client-secret=***", "unknown flag"},
		"Event":               {"exit status 3", "Delete HookRun/quiesce"},
	} {
		for _, part := range want {
			r.Expect(strings.Join(strings.Fields(files["objects/"+kind+".yaml"]), " ")).To(ContainSubstring(part))
		}
	}
}

func TestAForbiddenKindIsAGap(t *testing.T) {
	r := newRig(t)
	r.forbidden, r.options.NoNodes = []string{"Event", "KubeadmConfig", "Metal3Cluster", "Secret"}, false
	index, files := r.save()
	r.Expect(gaps(index)).To(HaveExactElements(
		HavePrefix("KubeadmConfig in namespace edge: "), HavePrefix("Metal3Cluster in namespace edge: "), HavePrefix("Event in namespace edge: "),
		MatchRegexp("^Journals: no node was read.*Secret/login.*forbidden")))
	r.Expect(files).To(HaveKey("objects/MachineUpgrade.yaml"))

	r.forbidden = []string{"Cluster"}
	index, files = r.save()
	r.Expect(gaps(index)).To(HaveExactElements(HavePrefix("Cluster in namespace edge: "), HaveSuffix("the Cluster could not be read")))
	r.Expect(files).To(HaveKey("objects/MachineUpgrade.yaml"))
}

func TestThereIsNoBundleOfNothing(t *testing.T) {
	r := newRig(t)
	r.options.Cluster = "nobody"
	r.Expect(r.gather()).Error().To(MatchError(ErrNoCluster))
	r.options.Cluster, r.forbidden = "prod", slices.Collect(maps.Keys(rules))
	r.Expect(r.gather()).Error().To(MatchError(apierrors.IsForbidden, "IsForbidden"))
}

func TestWhatWentWellIsLeftOutFirst(t *testing.T) {
	r := newRig(t)
	failed := r.first("MachineUpgrade")
	for i := range 50 {
		r.objects = slices.Insert(r.objects, 0, set(set(failed.DeepCopy(), "metadata.name", fmt.Sprint("fine-", i)), "status.phase", "Succeeded"))
	}
	r.limits.routine = 2000
	index, files := r.save()
	r.Expect(gaps(index)).To(HaveExactElements(MatchRegexp(`^MachineUpgrade .*: 4\d that show no trouble are left out`)))
	r.Expect(files["objects/MachineUpgrade.yaml"]).To(ContainSubstring("phase: Failed"))

	r.limits = defaultLimits
	r.limits.kind = 5000
	index, files = r.save()
	r.Expect(gaps(index)).To(HaveExactElements(MatchRegexp(`^MachineUpgrade .*no more room`)))
	r.Expect(files).To(HaveKey("objects/Event.yaml"))

	r.limits.total = 20 << 10
	index, files = r.save()
	r.Expect(len(strings.Join(slices.Collect(maps.Values(files)), ""))).To(BeNumerically("<", r.limits.total))
	r.Expect(gaps(index)).To(ContainElement(MatchRegexp(`^Event .*no more room`)))
	r.Expect(files).To(HaveKey("objects/Machine.yaml"))
}

func TestTheFileIsPrivateAndReplacesNothing(t *testing.T) {
	r := newRig(t)
	b, directory := must(r.gather()), t.TempDir()
	name, link, target := filepath.Join(directory, "bundle"), filepath.Join(directory, "link"), filepath.Join(directory, "target")
	r.Expect(b.Save(name)).To(Succeed())
	r.Expect(must(os.Stat(name)).Mode()).To(Equal(fs.FileMode(0o600)))

	r.Expect(os.WriteFile(name, []byte("precious"), 0o600)).To(Succeed())
	r.Expect(os.Symlink(target, link)).To(Succeed())
	for _, taken := range []string{name, link} {
		r.Expect(b.Save(taken)).To(MatchError(fs.ErrExist))
		r.Expect(claimAndRename(name, taken)).To(MatchError(fs.ErrExist))
	}
	r.Expect(os.ReadDir(directory)).To(HaveLen(2))
	r.Expect(claimAndRename(name, target)).To(Succeed())
	r.Expect(os.ReadFile(target)).To(BeEquivalentTo("precious"))
}
