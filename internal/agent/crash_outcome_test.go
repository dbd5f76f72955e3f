package agent_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	etcdManifest = "/etc/kubernetes/manifests/etcd.yaml"
	bootUnitFile = "/etc/systemd/system/inplace-agent.service"
)

// endsAsItsJournalSays expects a job that has ended, and a node that is where its journal says.
func (r *trial) endsAsItsJournalSays(f fault) {
	r.t.Helper()
	journal, s := r.lastJournal(), r.scenario
	r.Expect(journal.State).NotTo(Equal(job.Running), "the job has not ended")
	r.Expect(journal.RollbackFailure).To(BeNil(), "the rollback has failed")

	version := oldVersion
	switch {
	case s.console:
		r.Expect(journal.RolledBack).To(BeTrue(), "the rollback has failed: %v", journal.Failure)
	case journal.State == job.Succeeded:
		version = newVersion
		r.Expect(journal.RolledBack).To(BeFalse())
	default:
		r.Expect(journal.RolledBack).To(Equal(journal.Changed), "a failed job has to undo its changes")
		r.hasCauseToFail(f, journal)
	}
	r.works(version, journal)
	if journal.State == job.Succeeded || journal.RolledBack {
		r.Expect(journal.Facts.Versions).To(HaveEach(r.kubernetesOn(version)), "the journal's facts are wrong")
	}
	if journal.RolledBack {
		warned := slices.ContainsFunc(journal.Facts.Warnings, func(w job.Warning) bool { return w.Check == job.EtcdKept })
		r.Expect(warned).To(Equal(r.hasNewEtcd()), "the journal has to say whether the new etcd was kept")
	}
	r.Expect(r.leftovers()).To(BeEmpty(), "temporary files are left")
}

// staysSoAfterAPowerCut finds what an agent has taken for durable because it was there, as it is when the agent
// before it died just short of a sync.
func (r *trial) staysSoAfterAPowerCut() {
	r.t.Helper()
	journal, version := r.lastJournal(), r.side()
	r.Intercept(nil)
	r.Expect(r.PowerCut(pretend.LoseUnsynced)).To(Succeed())
	r.awaitIdle()
	after := r.lastJournal()
	r.Expect([]any{after.State, after.RolledBack}).To(Equal([]any{journal.State, journal.RolledBack}), "a later power cut has changed the outcome")
	r.works(version, after)
}

func (r *trial) hasCauseToFail(f fault, journal job.Journal) {
	r.t.Helper()
	switch failure := journal.Failure; {
	case r.scenario.broken != "" && strings.Contains(failure.Message, r.scenario.broken):
	case f.kind == fullDisk:
		r.Expect(failure.Reason).To(Equal(job.DiskFull), "the failure does not name its cause: %s", failure.Message)
	default:
		// Half a file that kubeadm was writing may keep the node from going on, though never from going back.
		r.Expect(f.loss).To(Equal(pretend.TearUnsynced), "the job has failed needlessly, or does not say why: %s", failure.Message)
	}
}

// works expects a node that is wholly at one version, and serves every write that it has ever acknowledged.
func (r *trial) works(version string, journal job.Journal) {
	r.t.Helper()
	var kubelet strings.Builder
	r.Exec(r.t.Context(), []string{"systemctl", "show", "kubelet"}, nil, &kubelet, nil)
	r.Expect(kubelet.String()).To(MatchRegexp(`MainPID=[1-9]`), "the kubelet does not run")
	r.Expect(r.Running()).To(HaveEach(r.kubernetesOn(version)), "the wrong version runs")
	if r.scenario.programs && version == newVersion {
		r.Expect(r.Programs()).To(Equal(newPrograms))
	} else {
		r.Expect(r.Programs()).To(Equal(oldPrograms))
	}

	want, got := changes{}, r.changes()
	if version == newVersion {
		want = r.upgraded
	} else if r.hasNewEtcd() {
		r.Expect(r.scenario.keepsEtcd && (journal.Changed || r.isFull())).To(BeTrue(), "etcd is newer than the node, short of its point of no return")
		delete(got, etcdManifest)
	}
	r.Expect(cmp.Diff(want, got)).To(BeEmpty(), "the node's files are not those of %s", version)

	if r.role == job.ControlPlane {
		for _, component := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			r.Expect(r.ContainerOf(component)).NotTo(BeEmpty(), "%s does not run", component)
		}
		r.Expect(r.EtcdWrite("afterwards")).To(Succeed())
		r.acknowledged = append(r.acknowledged, "afterwards")
		r.Expect(r.EtcdData()).To(Equal(r.acknowledged), "etcd has lost writes")
	}
}

func (r *trial) hasNewEtcd() bool { return strings.HasPrefix(r.EtcdVersion(), "3.6.") }

// files maps each file of a node to its mode and content.
type files map[string]string

// changes are the files that differ from the node's original ones, without the keys in them, which are random.
type changes map[string]string

var (
	keyPattern       = regexp.MustCompile(`[A-Za-z0-9+/=\n]{64,}`)
	temporaryPattern = regexp.MustCompile(`(\.(new|inplace|partial|cold)(/|$))|/reserve$|/inplace-agent.service$`)
)

func (r *trial) changes() changes {
	found, now := changes{}, r.files()
	for name, content := range now {
		if content != r.original[name] {
			found[name] = keyPattern.ReplaceAllString(content, "KEY")
		}
	}
	for name := range r.original {
		if now[name] == "" {
			found[name] = "missing"
		}
	}
	maps.DeleteFunc(found, func(name, _ string) bool { return temporaryPattern.MatchString(name) })
	return found
}

// files returns all but the data of the agent, kubeadm and etcd.
func (r *trial) files() files {
	found := files{}
	for _, name := range r.walk(wire.StateDir, "/etc/kubernetes/tmp", "/var/lib/etcd/member") {
		info, err := os.Lstat(r.Path(name))
		r.Expect(err).NotTo(HaveOccurred())
		content, _ := r.ReadFile(name) // A link may lead nowhere.
		found[name] = fmt.Sprintf("%s %s", info.Mode(), content)
	}
	return found
}

// leftovers allows for the boot unit's file once the unit is disabled. That is the last thing that an agent removes,
// and nothing could start one again to do so.
func (r *trial) leftovers() []string {
	return slices.DeleteFunc(r.walk(), func(name string) bool { return !temporaryPattern.MatchString(name) || name == bootUnitFile })
}

// walk lists the files on the node's disk, except for those in some directories.
func (r *trial) walk(except ...string) (names []string) {
	root := r.Path("/")
	r.Expect(filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch name := strings.TrimPrefix(file, root); {
		case name == "/proc" || name == "/run" || slices.Contains(except, name):
			return fs.SkipDir
		case err == nil && !entry.IsDir():
			names = append(names, name)
		}
		return err
	})).To(Succeed())
	return names
}
