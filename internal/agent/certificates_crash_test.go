package agent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

// newRenewalTrial is a trial whose job renews a key pair of etcd, one of the API server and a kubeconfig, and adds a SAN.
func newRenewalTrial(t *testing.T, expired bool) *trial {
	r := &trial{rig: &rig{WithT: NewWithT(t), t: t, role: job.ControlPlane, cluster: &pretend.MemoryCluster{}}}
	r.configure(oldVersion, "")
	var err error
	r.Machine, err = pretend.Boot(pretend.Options{Dir: memoryDir(t), Name: "node1", ControlPlane: true, Version: oldVersion, Cluster: r.cluster, Speed: 1})
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(r.Close)
	if due := []string{"etcd-server", "apiserver", "scheduler.conf"}; expired {
		r.age(-day, append(due, "apiserver-etcd-client", "kubelet.conf")...)
	} else {
		r.SetEtcdPeers(pretend.EtcdPeer{Version: oldVersion}, pretend.EtcdPeer{Version: oldVersion})
		r.age(10*day, due...)
	}
	r.upgrade = job.Job{
		Format: job.Format, ID: "maintain", Kind: job.Maintain, NodeName: "node1", Role: r.role, Version: oldVersion, TimeoutSeconds: 200,
		Maintenance: keepCertificates([]string{"new.example"}, nil),
	}
	r.Expect(r.SyncDisk()).To(Succeed())
	return r
}

func TestRenewalEndsWithNewCertificatesInUseWhereverAFaultStrikes(t *testing.T) {
	for name, expired := range map[string]bool{"due": false, "expired": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var points []point
			synctest.Test(t, func(t *testing.T) {
				r := newRenewalTrial(t, expired)
				r.watch(func(p point) error {
					// What comes before the first change is every job's, and a rename stands for the writes that lead to it.
					journal, _ := r.journal(r.upgrade.ID)
					p.distinct = journal.Changed && (p.Name == "rename" || strings.HasSuffix(p.Path, "/log") || strings.HasPrefix(p.Path, "/etc/kubernetes"))
					points = append(points, p)
					return nil
				})
				r.startAndLeave()
				r.isRenewed()
			})
			for _, f := range faults {
				if f.kind == fullDisk {
					continue
				}
				for _, p := range choose(t, points, false) {
					t.Run(fmt.Sprint(f.name, " ", p.index), func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) { newRenewalTrial(t, expired).suffersInRenewal(f, p) })
					})
				}
			}
		})
	}
}

func (r *trial) suffersInRenewal(f fault, p point) {
	r.arm(f, p)
	r.startAndLeave()
	if f.kind == powerCut {
		r.Expect(r.PowerCut(f.loss)).To(Succeed())
		r.awaitIdle()
	}
	if !r.lastJournal().Changed {
		r.startAndStay()
	}
	r.isRenewed()
	stops := r.takeStops()
	if f.kind == kill {
		r.Expect(slices.Compact(slices.Sorted(slices.Values(stops)))).To(HaveLen(len(stops)), "something was restarted twice: %v", stops)
	}
	r.Expect(r.PowerCut(pretend.LoseUnsynced)).To(Succeed())
	r.awaitIdle()
	r.isRenewed()
}

func (r *trial) isRenewed() {
	r.t.Helper()
	journal := r.lastJournal()
	r.Expect(journal.State).To(Equal(job.Succeeded), strings.Join(journal.Log, "\n"))
	for _, name := range append(slices.Clone(loaded), "kubelet.conf") {
		r.Expect(r.certificate(name)).To(lastsAbout(year), name)
	}
	r.Expect(r.certificate("apiserver").DNSNames).To(ContainElements("new.example", "node1"))
	r.usesWhatIsOnDisk()
	r.Expect(r.leftovers()).To(BeEmpty())
}

// The sample of a routine sweep seldom hits the few points that leave these behind.
func TestAnUpgradeGoesOnFromCredentialsThatKubeadmLeftHalfRenewed(t *testing.T) {
	t.Parallel()
	const pair = pkiDir + "/apiserver-etcd-client"
	for name, damage := range map[string]func(r *trial){
		"a new key and the old certificate": func(r *trial) { r.write(pair+".key", r.read(pkiDir+"/apiserver.key")) },
		"an empty key and a new certificate": func(r *trial) {
			r.write(pair+".key", "")
			r.write(pair+".crt", r.read(pkiDir+"/apiserver.crt"))
		},
		"half a kubeconfig": func(r *trial) { r.write(adminConf, r.read(adminConf)[:100]) },
	} {
		for cluster, peers := range map[string]string{"alone": "", "with peers": oldVersion} {
			t.Run(name+", "+cluster, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					r := newTrial(t, scenario{role: job.ControlPlane, peers: peers}, nil)
					r.watch(func(point) error {
						if len(r.KubeadmUpgrades()) > 0 {
							return pretend.ErrPowerCut
						}
						return nil
					})
					r.startAndLeave()
					r.Intercept(nil)
					r.Expect(r.lastJournal().State).To(Equal(job.Running))

					damage(r)
					r.Expect(r.PowerCut(pretend.LoseNothing)).To(Succeed())
					r.awaitIdle()
					r.Expect(r.lastJournal().State).To(Equal(job.Succeeded))
					r.isUpgraded()
				})
			})
		}
	}
}
