package agent_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/cluster-api-inplace/cluster-api-inplace/internal/agent/wire"
	"github.com/cluster-api-inplace/cluster-api-inplace/pkg/job"
	"github.com/cluster-api-inplace/cluster-api-inplace/test/lab/sim/pretend"
)

const (
	editedKubeletConfig = "/var/lib/kubelet/config.yaml"
	editedManifests     = "/etc/kubernetes/manifests/"
)

// editByHand replaces a piece of a file.
func (r *rig) editByHand(file, from, to string) {
	r.t.Helper()
	content, err := r.ReadFile(file)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(string(content)).To(ContainSubstring(from))
	r.write(file, strings.Replace(string(content), from, to, 1))
}

func (r *rig) addFlagByHand(component, flag string) {
	r.t.Helper()
	r.editByHand(editedManifests+component+".yaml", "    image:", "    args: ["+flag+"]\n    image:")
}

func (r *rig) raiseMaxPodsByHand() {
	r.t.Helper()
	r.editByHand(editedKubeletConfig, "healthzPort:", "maxPods: 250\nhealthzPort:")
}

// doubtsAfterStaging stages the target, and returns the warnings that local changes could not be looked for.
func (r *rig) doubtsAfterStaging() (doubts []string) {
	r.t.Helper()
	for _, warning := range r.succeeds(r.job(job.Stage)).Facts.Warnings {
		if warning.Check == job.LocalChanges {
			doubts = append(doubts, warning.Message)
		}
	}
	return doubts
}

func TestUntouchedNodeHasNoLocalChanges(t *testing.T) {
	for name, c := range map[string]struct {
		role             job.Role
		from, to, config string
	}{
		"control plane":   {job.ControlPlane, oldVersion, newVersion, ""},
		"worker":          {job.Worker, oldVersion, newVersion, ""},
		"external etcd":   {job.ControlPlane, oldVersion, newVersion, "etcd: {external: {endpoints: [a]}}"},
		"kubeadm of 1.30": {job.ControlPlane, "v1.30.8", "v1.31.4", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigAt(t, c.role, c.from, c.to, c.config)
			r.Expect(r.doubtsAfterStaging()).To(BeEmpty())
			r.Expect(r.Changed()).To(BeFalse())
			r.Expect(r.list("/etc/kubernetes")).NotTo(ContainElement("tmp"))
			r.Expect(r.list(wire.StateDir)).NotTo(ContainElement("render"))
		})
	}
}

func TestLocalChangesAreNamedWithoutTheirSecrets(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.addFlagByHand("kube-apiserver", "--audit-log-maxage=30")
	r.addFlagByHand("etcd", "--auth-token=sesame")
	r.raiseMaxPodsByHand()

	journal := r.fails(r.job(job.Stage), job.LocalChanges, editedManifests+"kube-apiserver.yaml: --audit-log-maxage=30 would be lost")
	r.Expect(journal.Failure.Message).To(And(
		ContainSubstring(editedManifests+"etcd.yaml: --auth-token would be lost"),
		ContainSubstring(editedKubeletConfig+": maxPods=250 would be lost"),
	))
	r.Expect(append(journal.Log, journal.Failure.Message)).NotTo(ContainElement(ContainSubstring("sesame")))
	r.Expect(r.Changed()).To(BeFalse())
}

func TestWorkersKubeletConfigIsCompared(t *testing.T) {
	r := newRig(t, job.Worker)
	r.raiseMaxPodsByHand()
	r.failsHarmlessly(r.job(job.Stage), job.LocalChanges, "maxPods=250 would be lost")
}

func TestNodeBehindItsClusterIsComparedAtItsOwnVersion(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.configure(newVersion, "featureGates: {ControlPlaneKubeletLocalMode: true}")
	r.Expect(r.doubtsAfterStaging()).To(BeEmpty())

	r.addFlagByHand("kube-scheduler", "--v=4")
	r.failsHarmlessly(r.job(job.Stage), job.LocalChanges, "kube-scheduler.yaml: --v=4 would be lost")
}

func TestConfigurationThatTheOldKubeadmCannotReadIsOnlyAWarning(t *testing.T) {
	r := newRigAt(t, job.Worker, "v1.30.8", "v1.31.4", "")
	r.Expect(r.doubtsAfterStaging()).To(ConsistOf(ContainSubstring("kubeadm is v1.30.8, and the cluster's configuration is for v1.31.4")))
}

func TestHalfUpgradedNodeHasOnlyItsKubeletConfigCompared(t *testing.T) {
	r := newRig(t, job.ControlPlane)
	r.write("/usr/bin/kubeadm", string(pretend.Binary("kubeadm", newVersion)))
	r.addFlagByHand("kube-apiserver", "--only-known-to-the-old-kubeadm")
	r.Expect(r.doubtsAfterStaging()).To(ConsistOf(ContainSubstring("kubeadm is " + newVersion + ", and the node's API server " + oldVersion)))

	r.raiseMaxPodsByHand()
	r.fails(r.job(job.Stage), job.LocalChanges, "maxPods=250")
}

func TestEtcdOfAnotherKubeadmIsNoLocalChange(t *testing.T) {
	for name, tag := range map[string]string{"kept by a rollback": "3.6.5", "left alone by an upgrade": "3.5.99"} {
		t.Run(name, func(t *testing.T) {
			r := newRigAt(t, job.ControlPlane, oldVersion, newVersion, "etcd: {local: {imageTag: "+tag+"-0}}")
			r.addFlagByHand("etcd", "--only-known-to-that-kubeadm")
			r.configure(oldVersion, "")
			r.Expect(r.doubtsAfterStaging()).To(ConsistOf(ContainSubstring("etcd.yaml: it is for etcd v" + tag)))
		})
	}
}
