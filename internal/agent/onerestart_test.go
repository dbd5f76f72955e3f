package agent_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const apiServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"

// byOneRestart makes the rig's jobs ask for that method, and forgets what the node has done so far.
func (r *rig) byOneRestart() *rig {
	r.method = job.OneRestart
	r.TakeEvents()
	return r
}

func (r *rig) withPeers(version string) *rig {
	r.SetEtcdPeers(pretend.EtcdPeer{Version: version}, pretend.EtcdPeer{Version: version})
	return r
}

func (r *rig) editManifest(name, old, edited string) {
	content, err := r.ReadFile(name)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(string(content)).To(ContainSubstring(old))
	r.write(name, strings.Replace(string(content), old, edited, 1))
}

func TestOneRestartStopsAndStartsEachComponentOnceAndInOrder(t *testing.T) {
	for name, peers := range map[string]bool{"alone": false, "with peers": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, job.ControlPlane).byOneRestart()
			if peers {
				r.withPeers(oldVersion)
			}
			certificate, _ := r.ReadFile("/etc/kubernetes/pki/apiserver.crt")
			journal := r.succeeds(r.staged())

			r.isUpgraded()
			r.Expect(journal.Method).To(Equal(job.OneRestart))
			r.Expect(r.ReadFile("/etc/kubernetes/pki/apiserver.crt")).NotTo(Equal(certificate))
			r.Expect(r.KubeadmUpgrades()).To(ConsistOf(And(HavePrefix("upgrade apply"), HaveSuffix("--skip-phases=preflight"))))
			r.Expect(r.KubeadmCalls()).To(ContainElement(HavePrefix("upgrade apply phase preflight")))
			r.Expect(journal.Log).To(ContainElement(ContainSubstring("The kubelet already runs with")))
			events := r.TakeEvents()
			r.Expect(events[:6]).To(HaveExactElements(
				"stop kube-scheduler within 30s", "stop kube-controller-manager within 30s", "stop kube-apiserver within 2s", "stop etcd within 30s",
				"start etcd", "start kube-apiserver"))
			r.Expect(events[6:]).To(ConsistOf("start kube-controller-manager", "start kube-scheduler"))
		})
	}
}

func TestOneRestartWorksWithExternalEtcd(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "etcd: {external: {endpoints: [https://192.0.2.9:2379]}}").byOneRestart()
	r.Expect(r.succeeds(r.staged()).Method).To(Equal(job.OneRestart))
	r.isUpgraded()
	r.Expect(r.TakeEvents()).To(And(HaveLen(6), Not(ContainElement(ContainSubstring("etcd")))))
}

func TestLeaderHandsOverToAHealthyPeerBeforeItStops(t *testing.T) {
	r := newRig(t, job.ControlPlane).byOneRestart()
	peer := pretend.EtcdPeer{Version: oldVersion}
	r.SetEtcdPeers(pretend.EtcdPeer{Version: oldVersion, Down: true}, peer, peer, peer)
	r.LeadEtcd()
	r.Expect(r.succeeds(r.job(job.Inspect)).Facts.LeadsEtcd).To(BeTrue())

	r.Expect(r.succeeds(r.staged()).Facts.LeadsEtcd).To(BeFalse())
	r.Expect(r.TakeEvents()[3:5]).To(HaveExactElements("lead https://192.0.2.3:2379", "stop etcd within 30s"))
}

func TestOneRestartCopesWithAFeatureGateThatIsGone(t *testing.T) {
	r := newRigAt(t, job.ControlPlane, "v1.32.3", oldVersion, "featureGates: {EtcdLearnerMode: true}").byOneRestart()
	r.ignored = []string{string(job.KubeadmSettings)}
	r.Expect(r.succeeds(r.staged()).Method).To(Equal(job.OneRestart))
	r.isUpgraded()
}

func TestAPIServerComesBackSoonIfAPeerDiesWhileItStops(t *testing.T) {
	r := newRig(t, job.ControlPlane).withPeers(oldVersion).byOneRestart()
	j, etcd := r.staged(), r.ContainerOf("etcd")
	j.TimeoutSeconds = 3600
	r.Intercept(func(op pretend.Operation) error {
		if op.Name == "remove" && op.Path == apiServerManifest {
			r.SetEtcdPeers(peerBehind, peerDown)
		}
		return nil
	})

	journal := r.fails(j, job.EtcdQuorumAtRisk, "would have 1")
	r.Expect(journal.RolledBack).To(BeTrue())
	r.Expect(r.Running()).To(And(HaveLen(4), HaveEach(oldVersion)))
	r.Expect(r.ContainerOf("etcd")).To(Equal(etcd))
	r.Expect(journal.Steps).To(ContainElement(And(HaveField("Name", "StopControlPlane"), WithTransform(func(step job.Step) time.Duration {
		return step.FinishedAt.Sub(step.StartedAt)
	}, BeNumerically("<", 30*time.Minute)))), "it waited for the job's timeout")
}

func TestVirtualIPIsPassedOnWhileTheAPIServerRuns(t *testing.T) {
	r := newRig(t, job.ControlPlane).withPeers(oldVersion)
	const pod = "metadata: {name: %[1]s, namespace: kube-system}\nspec: {containers: [{image: %[1]s, env: [{name: address, value: %s}]}]}\n"
	for name, address := range map[string]string{"kube-vip": "cluster.invalid", "bystander": "other.cluster.invalid"} {
		r.write("/etc/kubernetes/manifests/"+name+".yaml", fmt.Sprintf(pod, name, address))
	}
	r.HoldVirtualIP(true)
	r.Expect(r.succeeds(r.job(job.Inspect)).Facts.HoldsVirtualIP).To(BeTrue())

	r.Expect(r.succeeds(r.byOneRestart().staged()).Facts.HoldsVirtualIP).To(BeFalse())
	events := r.TakeEvents()
	r.Expect(events[0]).To(HavePrefix("stop kube-vip"))
	r.Expect(events).To(And(ContainElement("start kube-vip"), Not(ContainElement(HavePrefix("stop bystander")))))
}

func TestAPIServerGetsItsShutdownDelay(t *testing.T) {
	r := newRig(t, job.ControlPlane).byOneRestart()
	r.editManifest(apiServerManifest, "command: [kube-apiserver,", "command: [kube-apiserver, --shutdown-delay-duration=15s,")
	for _, kind := range []job.Kind{job.Stage, job.Upgrade} {
		j := r.job(kind)
		j.Kubeadm.OverwriteLocalChanges = true
		r.succeeds(j)
	}
	r.Expect(r.TakeEvents()).To(ContainElement("stop kube-apiserver within 17s"))
}

func TestStockIsUsedAndForetoldFor(t *testing.T) {
	balancer := func(o *pretend.Options) { o.KubeletUsesBalancer = true }
	for why, rig := range map[string]func(*testing.T) *rig{
		"may meet an older API server": func(t *testing.T) *rig {
			return newRigAt(t, job.ControlPlane, oldVersion, newVersion, "", balancer).withPeers(oldVersion)
		},
		"rootless": func(t *testing.T) *rig {
			return newRigAt(t, job.ControlPlane, oldVersion, newVersion, "featureGates: {RootlessControlPlane: true}")
		},
		"external certificate authority": func(t *testing.T) *rig {
			r := newRig(t, job.ControlPlane)
			r.remove("/etc/kubernetes/pki/ca.key")
			return r
		},
		"no HTTP probes": func(t *testing.T) *rig {
			r := newRig(t, job.ControlPlane)
			r.editManifest(apiServerManifest, "    livenessProbe:", "    readinessProbe: {tcpSocket: {port: 6443}}\n    livenessProbe:")
			return r
		},
		"shutdown delay of 1m10s": func(t *testing.T) *rig {
			r := newRig(t, job.ControlPlane)
			r.editManifest(apiServerManifest, "command: [kube-apiserver,", "command: [kube-apiserver, --shutdown-delay-duration=70s,")
			return r
		},
		"configuration calls external": func(t *testing.T) *rig {
			r := newRigAt(t, job.ControlPlane, "v1.34.1", newVersion, "")
			r.configure("v1.34.1", "etcd: {external: {endpoints: [https://192.0.2.1:2379]}}")
			return r
		},
		"which kubeadm keeps": func(t *testing.T) *rig {
			r := newRigAt(t, job.ControlPlane, "v1.34.1", newVersion, "")
			r.editManifest("/etc/kubernetes/manifests/etcd.yaml", "3.6.34-0", "3.6.100-0")
			return r
		},
	} {
		t.Run(why, func(t *testing.T) {
			r := rig(t).byOneRestart()
			var journal job.Journal
			for _, kind := range []job.Kind{job.Stage, job.Upgrade} {
				j := r.job(kind)
				j.Kubeadm.OverwriteLocalChanges = true
				journal = r.succeeds(j)
				r.Expect(journal.Facts.Warnings).To(ContainElement(And(HaveField("Check", job.StockMethod), HaveField("Message", ContainSubstring(why)))))
			}
			r.Expect(journal.Method).To(Equal(job.Stock))
			r.isUpgraded()
		})
	}
}

func TestKubeletBehindTheBalancerNeedsNoStockIfItCanMeetNoOlderMinor(t *testing.T) {
	for name, test := range map[string]struct{ from, peers string }{
		"alone": {oldVersion, ""}, "last": {oldVersion, newVersion}, "patch": {"v1.34.1", "v1.34.1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigAt(t, job.ControlPlane, test.from, newVersion, "", func(o *pretend.Options) { o.KubeletUsesBalancer = true }).byOneRestart()
			if test.peers != "" {
				r.withPeers(test.peers)
			}
			r.Expect(r.succeeds(r.staged()).Method).To(Equal(job.OneRestart))
		})
	}
}

func TestOneRestartLeavesTheControlPlaneRunningIfKubeadmsChecksFail(t *testing.T) {
	r := newRig(t, job.ControlPlane).byOneRestart()
	r.FailKubeadm(pretend.InPreflight, pretend.Always)
	r.failsHarmlessly(r.staged(), job.KubeadmFailed, "[ERROR CreateJob]")
}

func TestOneRestartRollsBackFrom(t *testing.T) {
	for _, component := range []string{"kubelet", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		t.Run("a bad "+component, func(t *testing.T) {
			r := newRig(t, job.ControlPlane).byOneRestart()
			r.Expect(r.EtcdWrite("before")).To(Succeed())
			r.BreakVersion(component, newVersion)
			journal := r.fails(r.staged(), job.Unhealthy, component+" does not work")
			r.Expect(journal.Failure.Message).To(ContainSubstring("it keeps crashing"))
			r.Expect(journal.RolledBack).To(BeTrue())
			r.Expect(r.Running()).To(HaveEach(oldVersion))
			r.Expect(r.EtcdData()).To(ConsistOf("before"))
			r.Expect(r.KubeadmUpgrades()).To(BeEmpty(), "the cluster was told of a version that never ran")
		})
	}
}

func TestKubeletIsRestartedIfKubeadmReconfiguresItAfterAll(t *testing.T) {
	r := newRig(t, job.ControlPlane).byOneRestart()
	j, gate := r.staged(), r.HoldKubeadm()
	go func() {
		r.Eventually(gate.Waiting).Should(BeTrue())
		_ = os.WriteFile(r.Path("/var/lib/kubelet/kubeadm-flags.env"), []byte("KUBELET_KUBEADM_ARGS=\n"), 0o600)
		gate.Release()
	}()
	r.Expect(r.succeeds(j).Log).To(And(ContainElement(ContainSubstring("Step RestartKubelet")), Not(ContainElement(ContainSubstring("already runs with")))))
}
