package agent_test

import (
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

func (r *rig) makeReadOnly(dir string) {
	r.Intercept(func(op pretend.Operation) error {
		if strings.HasPrefix(op.Path, dir+"/") {
			return syscall.EROFS
		}
		return nil
	})
}

func TestBinariesAreFoundWhereTheyAre(t *testing.T) {
	for dir, readOnly := range map[string]string{"/usr/local/bin": "/usr/bin", "/opt/bin": "/usr"} {
		t.Run(dir, func(t *testing.T) {
			r := newRigAt(t, job.Worker, oldVersion, newVersion, "", func(o *pretend.Options) { o.BinDir = dir })
			r.makeReadOnly(readOnly)
			r.succeeds(r.staged())
			r.isUpgraded()
			r.Expect(r.list(dir)).To(ConsistOf(binaryNames))
		})
	}
}

func TestKubeletIsTheOneThatItsUnitStarts(t *testing.T) {
	r := newRig(t, job.Worker)
	r.write("/usr/local/bin/kubelet", "a stray copy, first on the PATH")
	r.write("/opt/k8s/.keep", "")
	r.Expect(os.Rename(r.Path("/usr/bin/kubelet"), r.Path("/opt/k8s/kubelet"))).To(Succeed())
	r.Expect(os.Symlink("../../opt/k8s/kubelet", r.Path("/usr/bin/kubelet"))).To(Succeed())

	r.succeeds(r.staged())
	r.isUpgraded()
	r.Expect(r.ReadFile("/opt/k8s/kubelet")).To(Equal(pretend.Binary("kubelet", newVersion)))
	r.Expect(r.ReadFile("/usr/local/bin/kubelet")).To(ContainSubstring("stray"))
}

func TestNodeWithoutKubectlDoesNotFetchIt(t *testing.T) {
	r := newRig(t, job.Worker)
	r.remove("/usr/bin/kubectl")
	r.succeeds(r.staged())
	r.Expect(r.mirror.count("kubectl")).To(BeZero())
}

func TestBinariesKeepTheirOwner(t *testing.T) {
	r := newRig(t, job.Worker)
	kubelet := r.Path("/usr/bin/kubelet")
	if err := os.Chown(kubelet, 12, 34); err != nil {
		t.Skipf("This user cannot give a file away: %v", err)
	}
	r.Expect(os.Chmod(kubelet, 0o750|fs.ModeSetgid)).To(Succeed())
	r.succeeds(r.staged())
	r.Expect(os.Stat(kubelet)).To(And(
		HaveField("Mode()", 0o750|fs.ModeSetgid), HaveField("Sys()", And(HaveField("Uid", uint32(12)), HaveField("Gid", uint32(34))))))
}

func TestBinariesKeepTheirSELinuxLabel(t *testing.T) {
	const attribute, label = "security.selinux", "system_u:object_r:kubelet_exec_t:s0\x00"
	r := newRig(t, job.Worker)
	if err := unix.Setxattr(r.Path("/usr/bin/kubelet"), attribute, []byte(label), 0); err != nil {
		t.Skipf("This user cannot label a file: %v", err)
	}
	r.succeeds(r.staged())
	r.isUpgraded()
	got := make([]byte, len(label))
	r.Expect(unix.Getxattr(r.Path("/usr/bin/kubelet"), attribute, got)).To(Equal(len(label)))
	r.Expect(string(got)).To(Equal(label))
}

func TestPackagesThatOwnTheBinaries(t *testing.T) {
	deb := pretend.Package{Tool: pretend.Deb, Name: "kubelet", Version: "1.33.4-1.1", File: "/usr/bin/kubelet"}
	heldDeb, rpm := deb, deb
	heldDeb.Held, rpm.Tool = true, pretend.RPM
	for name, c := range map[string]struct {
		owner         pretend.Package
		file, content string
		advice        string
	}{
		"a deb":             {owner: deb, advice: "apt-mark hold kubelet"},
		"a held deb":        {owner: heldDeb},
		"an rpm":            {owner: rpm, advice: "dnf versionlock add kubelet"},
		"locked by dnf":     {rpm, "/etc/dnf/plugins/versionlock.list", "# Added lock\nkubelet-0:1.33.4-150500.1.1.*\n", ""},
		"locked by dnf 5":   {rpm, "/etc/dnf/versionlock.toml", "[[packages]]\nname = \"kubelet\"\n", ""},
		"locked by yum":     {rpm, "/etc/yum/pluginconf.d/versionlock.list", "0:kubelet-1.33.4-0.*\n", ""},
		"locked by zypper":  {rpm, "/etc/zypp/locks", "type: package\nsolvable_name: kubelet\n", ""},
		"excluded":          {rpm, "/etc/yum.repos.d/kubernetes.repo", "[kubernetes]\nexclude=cri-tools,kube*\n", ""},
		"another is locked": {rpm, "/etc/dnf/plugins/versionlock.list", "kubelet-plugin-0:1.0-1.*\n#kubelet-0:1.33.4-1.*\n", "dnf versionlock add kubelet"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.Worker)
			r.AddPackage(c.owner)
			if c.file != "" {
				r.write(c.file, c.content)
			}
			warnings := r.succeeds(r.job(job.Stage)).Facts.Warnings
			if c.advice == "" {
				r.Expect(warnings).To(BeEmpty())
			} else {
				r.Expect(warnings).To(ConsistOf(And(HaveField("Check", job.PackageNotHeld), HaveField("Message", ContainSubstring(c.advice)))))
			}
			r.Expect(r.succeeds(r.job(job.Upgrade)).Facts.Warnings).To(ConsistOf(And(
				HaveField("Check", job.PackageDatabaseBehind), HaveField("Message", ContainSubstring("kubelet 1.33.4-1.1")))))
			r.isUpgraded()
		})
	}
}

func TestPackageDatabaseThatIsUpToDateIsNoWarning(t *testing.T) {
	r := newRig(t, job.Worker)
	r.remove("/bin")
	r.Expect(os.Symlink("usr/bin", r.Path("/bin"))).To(Succeed())
	r.Expect(r.succeeds(r.job(job.Stage)).Facts.Warnings).To(BeEmpty(), "no package owns anything")

	r.AddPackage(pretend.Package{Tool: pretend.Deb, Name: "kubeadm", Version: "1:1.34.3-1.1", File: "/bin/kubeadm"})
	r.Expect(r.succeeds(r.job(job.Stage)).Facts.Warnings).To(HaveLen(1))
	r.Expect(r.succeeds(r.job(job.Upgrade)).Facts.Warnings).To(BeEmpty())
}

func TestEachArchitectureGetsItsOwnBinaries(t *testing.T) {
	pins := map[string]string{}
	for _, architecture := range []string{"amd64", "arm64"} {
		for _, name := range binaryNames {
			pins[architecture+"/"+name] = sum(pretend.BinaryFor(architecture, name, newVersion))
		}
	}
	for _, architecture := range []string{"amd64", "arm64"} {
		t.Run(architecture, func(t *testing.T) {
			r := newRigAt(t, job.Worker, oldVersion, newVersion, "", func(o *pretend.Options) { o.Architecture = architecture })
			url := r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				dir, name := path.Split(request.URL.Path)
				_, _ = w.Write(pretend.BinaryFor(path.Base(dir), name, newVersion))
			}))
			r.Expect(r.succeeds(r.stageFrom(job.Source{URL: url, Checksums: pins})).Facts.Architecture).To(Equal(architecture))
			r.succeeds(r.job(job.Upgrade))
			r.isUpgraded()
		})
	}
}

// serveBuilds serves binaries by their artifact's version as it is spelt in the request, with the version that they report.
func (r *rig) serveBuilds(builds map[string]string) string {
	return r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		name, isChecksum := strings.CutSuffix(path.Base(request.URL.Path), ".sha256")
		reported := builds[strings.Split(request.RequestURI, "/")[1]]
		switch content := pretend.Binary(name, reported); {
		case reported == "":
			w.WriteHeader(http.StatusNotFound)
		case isChecksum:
			text(sum(content))(w, request)
		default:
			text(string(content))(w, request)
		}
	}))
}

func TestRequestedArtifactAndReportedVersionsAreKeptApart(t *testing.T) {
	const requested, artifact, reported = "v1.34.3+vendor.2", "1.34.3+build.7", "v1.34.3-vendor-abc123"
	r := newRigAt(t, job.ControlPlane, "v1.33.4+vendor.1", requested, "")
	source := job.Source{URL: r.serveBuilds(map[string]string{"1.34.3%2Bbuild.7": reported}), ArtifactVersion: artifact}
	r.failsHarmlessly(r.stageFrom(source), job.ChecksumMismatch, "reports version "+reported+", not "+requested)

	stage, upgrade := r.stageFrom(source), r.job(job.Upgrade)
	stage.ReportedVersion, upgrade.ReportedVersion = reported, reported
	r.succeeds(stage)
	r.Expect(r.Pulled()).To(ContainElement("registry.k8s.io/kube-apiserver:v1.34.3_vendor.2"))
	r.Expect(r.succeeds(upgrade).Facts.Versions).To(And(HaveKeyWithValue("kubelet", reported), HaveKeyWithValue("kube-apiserver", requested)))
	r.Expect(r.KubeadmUpgrades()).To(ConsistOf(HavePrefix("upgrade apply --yes " + requested + " ")))
}

func TestOneVendorsBuildDoesNotPassForAnother(t *testing.T) {
	r := newRig(t, job.Worker)
	url := r.serveBuilds(map[string]string{"first": "v1.34.3+a.1", "second": "v1.34.3+a.2", "eks": "v1.34.3-eks-1-34-3"})
	r.failsHarmlessly(r.stageFrom(job.Source{URL: url, ArtifactVersion: "eks"}), job.ChecksumMismatch, "not v1.34.3")

	r.succeeds(r.stageFrom(job.Source{URL: url, ArtifactVersion: "first"}))
	r.succeeds(r.stageFrom(job.Source{URL: url, ArtifactVersion: "second"}))
	r.Expect(r.succeeds(r.job(job.Upgrade)).Facts.Versions).To(HaveEach("v1.34.3+a.2"))
}
